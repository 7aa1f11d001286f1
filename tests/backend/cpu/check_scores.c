/* The kernels of linear models and support vector machines. */
#include "backend/cpu/classical/scores.h"
#include "checker.h"

CHECK(dotted_scores)
{
    const int64_t rows = typical ? 48 : draw(1, 40), features = typical ? 200 : draw(1, 70);
    const int64_t width = typical ? 3 : draw(1, MOST_DOTTED_SCORES);
    const struct dotted_scores job = {guarded(rows * features),
                                      guarded(width * features),
                                      guarded(rows * width),
                                      rows,
                                      features,
                                      width};

    MEASURE(2 * (double)(rows * features * width), score_kernels_of(&cpu->backend)->dot(&job));
    for (int64_t at = 0; at < rows * width; at++) {
        double sum = 0;

        for (int64_t i = 0; i < features; i++)
            sum += (double)job.input[at / width * features + i] *
                   job.weights[at % width * features + i];
        expect(job.output[at], sum, 5e-6);
    }
}

CHECK(comparison)
{
    const int64_t rows = typical ? COMPARED_ROWS : draw(1, COMPARED_ROWS);
    const int64_t features = typical ? 64 : draw(1, 20);
    const int64_t vectors = PANEL_VECTORS * (typical ? 16 : draw(1, 3));
    const struct comparison job = {guarded(rows * features),
                                   guarded(vectors * features),
                                   guarded(rows * vectors),
                                   rows,
                                   features,
                                   vectors,
                                   draw(0, 1),
                                   *guarded(1),
                                   *guarded(1)};

    MEASURE(2 * (double)(rows * features * vectors),
            score_kernels_of(&cpu->backend)->compare(&job));
    for (int64_t at = 0; at < rows * vectors; at++) {
        const int64_t vector = at % vectors, lane = vector % PANEL_VECTORS;
        double sum = 0;

        for (int64_t i = 0; i < features; i++) {
            const double x = job.input[at / vectors * features + i];
            const double y = job.panels[(vector - lane) * features + i * PANEL_VECTORS + lane];

            sum += job.by_distance ? (x - y) * (x - y) : x * y;
        }
        expect(job.output[at], job.factor * sum + job.offset, 2e-6 + 5e-7 * fabs(sum));
    }
}
