/* The ai.onnx.ml operators: trees, linear models, SVMs and the preparation of features.
 */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(array_feature_extractor) \
    ROW(binarizer) \
    ROW(cast_map) \
    ROW(category_mapper) \
    ROW(dict_vectorizer) \
    ROW(feature_vectorizer) \
    ROW(imputer) \
    ROW(label_encoder) \
    ROW(label_encoder_2) \
    ROW(linear_classifier) \
    ROW(linear_regressor) \
    ROW(normalizer) \
    ROW(one_hot_encoder) \
    ROW(scaler) \
    ROW(svm_classifier) \
    ROW(svm_regressor) \
    ROW(tree_ensemble) \
    ROW(tree_ensemble_classifier) \
    ROW(tree_ensemble_regressor) \
    ROW(zip_map)
/* clang-format on */

OP_FAMILY(ml);
