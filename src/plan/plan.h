/* Plans: a segment, for one key, as a flat list of kernel calls with their arena offsets. */
#ifndef FRL_PLAN_PLAN_H
#define FRL_PLAN_PLAN_H

#include "plan/guards.h"
#include "program/plan_cache.h"
#include "program/program.h"

/* The bases that addresses are relative to. The segment's inputs follow, and then its outputs. */
enum {
    BASE_ABSOLUTE,
    BASE_HOST_ARENA,
    BASE_DEVICE_ARENA,
    BASE_FIRST_INPUT
};

struct address {
    size_t base;
    uintptr_t offset;
    /* The whole buffer, for AddressSanitizer. */
    size_t buffer_offset;
    size_t buffer_bytes;
};

struct band_group;

/* How a node's output lies, for checked runs to read it. */
struct step_output {
    struct view view; /* its own type, and its shape */
    struct operand operand;
    bool on_device;
};

struct step {
    step_function run;
    const void *args;
    /* The inputs, then the outputs, then the scratch memory. */
    const struct address *addresses;
    size_t input_count;
    size_t address_count;
    frl_device_type device_type;
    /* If set, this step and some after it run together. */
    const struct band_group *group;

    const struct node *node;
    const char *op_name;
    const char *kernel_name;
    struct shape shape;
    double flops;
    bool is_copy;                      /* for its node, which it does not compute */
    const struct step_output *outputs; /* of the node, if the program is checkable; else NULL */
    const struct step *later; /* at a growth of 1, without its addresses; NULL if it is the same */
};

/* Where the caller wants a segment's output. */
enum placement {
    PLACE_NOWHERE,
    PLACE_ON_HOST,
    PLACE_ON_DEVICE,
    PLACE_WHERE_MADE /* for a later segment, which also takes it channels-last */
};

/* Where the caller wants one of a segment's outputs. */
struct output_wish {
    enum placement placement;
    /* The number, plus 1, of an input whose memory it may take: one that nothing reads later;
     * or one that has room, which it may only make longer. */
    uint32_t overwritten;
};

struct plan_output {
    struct view view; /* its type and shape */
    bool on_device;
    bool is_channels_last;
    bool in_place; /* it is written over the input, as was wished */
    int64_t room;  /* the length that a step gives that input; or 0 */
};

/* The tries in a row, up to this plan, at making one for many lengths. */
struct growth_refusals {
    uint64_t kind; /* a hash of the words that grew */
    int64_t count;
};

/* Reference-counted and immutable. It points into its program but does not own it, so it may be run
 * only while the program is held. */
struct plan {
    struct cached_plan cached;
    struct region region;
    uint64_t serial; /* unique in the process */
    uint64_t program_serial;
    const struct segment *segment;

    struct step *steps;
    size_t step_count;
    struct plan_output *outputs;
    const struct plan_output *later_outputs; /* for a growth of 1 */
    LIST(struct guard) guards;
    struct growth_refusals refusals;
    size_t base_count;
    size_t most_addresses;
    size_t host_bytes;
    size_t device_bytes;
    bool wants_threads;
    bool has_large_step; /* one that may have been cut into pieces */
    bool uses_device;
    /* The longest run of device steps that touch only the arena, constants, and the bases
     * below: the inputs that are to be overwritten, which come back at the same address. */
    size_t replay_first;
    size_t replay_end;
    LIST(size_t) steady_bases;
    LIST(struct object *) kept;
};

/* An output's type and shape at a growth. */
static inline struct view plan_output_at(const struct plan *plan, size_t index, int64_t growth)
{
    struct view view = plan->outputs[index].view;

    grow_each(view.shape.dims, plan->later_outputs[index].view.shape.dims,
              growth ? view.shape.rank : 0, growth);
    return view;
}

struct plan_key {
    const struct segment *segment;
    /* Plain, channels-last or with room; plain and on the host if they are keyed. */
    struct tensor *const *inputs;
    const struct output_wish *wishes;
    /* All of the above that matters, flattened. */
    const int64_t *words;
    size_t length;
};

/* From one key; or, for many lengths, from two (growth.c). */
frl_status plan_create(const struct program *program, const struct plan_key *keys, int key_count,
                       struct plan **out);

bool plan_guards_hold(const struct plan *plan, int64_t growth);

/* Leaves in `*out` a reference to the plan for the segment's inputs and placements, made now if
 * need be. `*out` may hold one to an earlier plan of any program, which is tried first. `*growth`
 * is how much longer the inputs are than those that the plan was made for. */
frl_status plan_for_inputs(const struct program *program, const struct segment *segment,
                           struct tensor *const *inputs, const struct output_wish *wishes,
                           struct plan **out, int64_t *growth);

#endif
