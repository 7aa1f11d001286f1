/* What node_is and op_find rely on in the list of operators. */
#include "ops/operators.h"
#include "ops/table.h"
#include "support/unit.h"

static const struct op *found_in(const struct op *op, int opset)
{
    return op_find(op->domain ? op->domain : "", op->name, opset);
}

static const struct op *known_as(const struct op *op)
{
    return op->version_of ? op->version_of : op;
}

static void check_is_found(const struct op *op, void *count)
{
    assert_ptr_equal(found_in(op, op->since), op);
    ++*(size_t *)count;
}

static void no_descriptor_hides_behind_an_older_one(void **state)
{
    size_t count = 0;

    op_table_visit(check_is_found, &count);
    assert_true(count > 0);
}

static void check_has_one_identity(const struct op *op, void *unused)
{
    assert_ptr_equal(known_as(found_in(op, NEWEST_OPSET)), known_as(op));
    assert_null(known_as(op)->version_of);
}

static void all_versions_of_an_operator_are_known_by_one_descriptor(void **state)
{
    op_table_visit(check_has_one_identity, NULL);
    assert_true(node_is(&(struct node){.op = op_find("", "Clip", OLDEST_OPSET)}, &op_clip));
    assert_false(node_is(&(struct node){.op = &op_contrib_gelu}, &op_gelu));
}

RUN_TESTS(TEST(no_descriptor_hides_behind_an_older_one),
          TEST(all_versions_of_an_operator_are_known_by_one_descriptor))
