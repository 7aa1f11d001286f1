/* Comparing element by element. */
#include "tensor/compare.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool is_float(frl_dtype dtype)
{
    return dtype_in(dtype, DTYPES_ANY_FLOAT);
}

bool dtype_is_coarse(frl_dtype dtype)
{
    return is_float(dtype) && frl_dtype_size(dtype) < sizeof(float);
}

/* Complex numbers are taken as their parts. */
static struct view as_reals(const struct view *view, int64_t *count)
{
    const bool is_complex = view->dtype == FRL_COMPLEX64 || view->dtype == FRL_COMPLEX128;

    *count = shape_count(&view->shape) * (is_complex ? 2 : 1);
    return (struct view){!is_complex                    ? view->dtype
                         : view->dtype == FRL_COMPLEX64 ? FRL_FLOAT32
                                                        : FRL_FLOAT64,
                         .data = view->data};
}

static double number_at(const struct view *view, int64_t index)
{
    return view->dtype == FRL_STRING ? 0 : element_get(view->dtype, view->data, index);
}

static double distance_at(const struct view *a, const struct view *b, int64_t i, bool are_integers)
{
    if (a->dtype == FRL_STRING) {
        const frl_string x = ((const frl_string *)a->data)[i], y = ((const frl_string *)b->data)[i];

        return x.length == y.length && (x.length == 0 || memcmp(x.data, y.data, x.length) == 0)
                   ? 0
                   : INFINITY;
    }
    const double x = number_at(a, i), y = number_at(b, i);

    /* Doubles do not tell large integers apart. */
    if (are_integers && x == y)
        return element_get_int(a->dtype, a->data, i) != element_get_int(b->dtype, b->data, i);
    if (x == y || (isnan(x) && isnan(y)))
        return 0;
    return isfinite(x) && isfinite(y) ? fabs(x - y) : INFINITY;
}

frl_comparison views_compare(const struct view *actual, const struct view *expected,
                             double tolerance, double integer_slack)
{
    frl_comparison result = {sizeof result, .tolerance = tolerance};
    int64_t count = 0;
    const struct view a = as_reals(actual, &count), b = as_reals(expected, &count);
    const bool are_integers = !is_float(a.dtype) && !is_float(b.dtype);
    /* So that a float's last bit at 1 is not taken for an error among values that are all near 0.
     */
    double largest = are_integers ? 1 : FLT_EPSILON / FINE_TOLERANCE, worst = 0;

    for (int64_t i = 0; i < count; i++) {
        const double x = number_at(&a, i), y = number_at(&b, i);

        result.nan_count += isnan(x) != 0;
        result.infinity_count += isinf(x) != 0;
        largest = isfinite(y) ? fmax(largest, fabs(y)) : largest;
    }
    for (int64_t i = 0; i < count && actual != expected; i++) {
        const double distance = distance_at(&a, &b, i, are_integers);

        result.differing_count += distance > (are_integers ? integer_slack : tolerance * largest);
        if (distance <= worst)
            continue;
        worst = distance;
        result.worst_index = (uint64_t)i;
        result.worst_actual = number_at(&a, i);
        result.worst_expected = number_at(&b, i);
    }
    result.count = (uint64_t)count;
    result.error = worst / largest;
    result.differs = result.differing_count > 0;
    return result;
}
