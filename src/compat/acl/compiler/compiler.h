/* What the vendor's compiler was told. A program's model file may hold that very command line,
 * `atc --model=...`, and then stands for the model that the command would have made. */
#ifndef FRL_COMPAT_ACL_COMPILER_COMPILER_H
#define FRL_COMPAT_ACL_COMPILER_COMPILER_H

#include "compat/acl/base/draft.h"
#include "compat/acl/compiler/signature.h"

/* The options' values; NULL where they are not given. Paths are from the command's own folder. */
struct compiler_command {
    const char *model, *insert_op_conf;
    const char *input_shape, *input_format, *input_fp16_nodes, *output_type, *out_nodes;
    const char *presets[PRESET_KINDS]; /* by kind */
};

/* ---- command.c ---- */

/* Leaves `out` zero if the model is no command. */
frl_status command_read(struct region *region, const frl_model_parts *parts,
                        struct compiler_command *out);

/* ---- shapes.c ---- */

/* Applies a list such as "pixels:1,3,224,224;mask:1,8". A name that the model lacks is an error
 * unless it `may_be_others`. `option` is the list's name, for messages. */
frl_status signature_apply_shapes(struct signature *signature, const char *option, const char *list,
                                  bool may_be_others);

/* Makes each preset's inputs. */
frl_status signature_add_presets(struct signature *signature,
                                 const struct compiler_command *command);

/* ---- aipp_file.c ---- */

enum picture_format {
    PICTURE_NONE,
    PICTURE_YUV420SP,
    PICTURE_RGB888,
    PICTURE_XRGB8888,
    PICTURE_YUV400
};

enum {
    PICTURE_CHANNELS = 4
};

/* One aipp_op. Pairs are height and width. */
struct aipp {
    enum picture_format format;
    const char *input_name;
    double input_index, source[2];
    double crops, crop_start[2], crop_size[2];
    double swaps_red_blue, swaps_alpha;
    double converts, matrix[3][3], input_bias[3], output_bias[3];
    double mean[PICTURE_CHANNELS], least[PICTURE_CHANNELS], factor[PICTURE_CHANNELS];
    double pads, pad_before[2], pad_after[2], pad_value;
    double unused;
    struct aipp *next;
};

frl_status aipp_read(struct region *region, const char *path, struct aipp **out);

/* ---- aipp.c ---- */

/* Writes the lines from $0, the pixels, to `x`, in the form that `port` has. */
frl_status aipp_write(const struct aipp *aipp, const struct acl_port *port, bool is_channels_last,
                      struct draft *draft);

/* Changes a port from what the graph takes to the pixels that the program gives. */
frl_status aipp_change_port(const struct aipp *aipp, bool is_channels_last, struct region *region,
                            struct acl_port *port);

#endif
