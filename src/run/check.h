/* A checked run has two parts. The tuned program runs as it always does, and what its steps write
 * is copied. Then the reference program runs node by node. Where a node gives a value that a step
 * wrote, the two are compared, and the step's takes its place. So each step is judged on the inputs
 * that it really got, against the nodes of the file, whatever the passes have made of them. */
#ifndef FRL_RUN_CHECK_H
#define FRL_RUN_CHECK_H

#include "run/run.h"

/* As run_partition on the program's own, which takes none of its inputs. */
frl_status run_checked(const struct run *run, const frl_run_options *options,
                       struct tensor **inputs, const struct delivery *deliveries,
                       struct tensor **outputs);

/* The runtime's calls, in a run that has a checker. `outputs` are a step's addresses. */
void checker_enter(struct checker *checker, const struct partition *partition);
frl_status checker_see_step(struct checker *checker, const struct step *step, void *const *outputs);
frl_status checker_see_node(struct checker *checker, const struct node *node,
                            struct tensor **outputs);

#endif
