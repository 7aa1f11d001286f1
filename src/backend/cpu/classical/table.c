/* The claims on the models of ai.onnx.ml. A classifier's labels may be strings. */
#include "backend/cpu/classical/plans.h"

const struct lowering_row cpu_classical_rows[] = {
    {.op = "LinearClassifier",
     .is_foreign = true,
     .lower = cpu_lower_linear,
     .storages = DTYPE_BIT(FRL_STRING)},
    {.op = "LinearRegressor", .is_foreign = true, .lower = cpu_lower_linear},
    {.op = "SVMClassifier",
     .is_foreign = true,
     .lower = cpu_lower_svm,
     .storages = DTYPE_BIT(FRL_STRING)},
    {.op = "SVMRegressor", .is_foreign = true, .lower = cpu_lower_svm},
    {.op = "Scaler", .is_foreign = true, .plan = cpu_plan_scaler},
    {.op = "TreeEnsemble", .is_foreign = true, .lower = cpu_lower_trees},
    {.op = "TreeEnsembleClassifier",
     .is_foreign = true,
     .lower = cpu_lower_trees,
     .storages = DTYPE_BIT(FRL_STRING)},
    {.op = "TreeEnsembleRegressor", .is_foreign = true, .lower = cpu_lower_trees},
    {0},
};
