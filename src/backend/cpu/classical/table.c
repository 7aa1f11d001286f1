/* The claims on the models of ai.onnx.ml. A classifier's labels may be strings. */
#include "backend/cpu/classical/plans.h"

const struct lowering_row cpu_classical_rows[] = {
    {"@LinearClassifier", .lower = cpu_lower_linear, .storages = DTYPE_BIT(FRL_STRING)},
    {"@LinearRegressor", .lower = cpu_lower_linear},
    {"@SVMClassifier", .lower = cpu_lower_svm, .storages = DTYPE_BIT(FRL_STRING)},
    {"@SVMRegressor", .lower = cpu_lower_svm},
    {"@Scaler", .plan = cpu_plan_scaler},
    {"@TreeEnsemble", .lower = cpu_lower_trees},
    {"@TreeEnsembleClassifier", .lower = cpu_lower_trees, .storages = DTYPE_BIT(FRL_STRING)},
    {"@TreeEnsembleRegressor", .lower = cpu_lower_trees},
    {0},
};
