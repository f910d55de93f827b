/* Matrix products, a tile of the output at a time. A tile fills 24 of AVX-512's 32 registers. products.py calls it. */

#include <stdint.h>

typedef int64_t count;
typedef float wide __attribute__((vector_size(64), aligned(4), may_alias));
enum { WIDE = 16, TILE_ROWS = 6, TILE_VECTORS = 4, PANEL_ROWS = 128, BLOCK_ROWS = 32 * TILE_ROWS };

static inline count smaller(count a, count b) { return a < b ? a : b; }

#ifdef __AVX512BF16__
#include <immintrin.h>

/* Here each float of `left` and `right` is two bfloat16 neighbours along the inner side, and both products are added. */
static inline wide add_product(wide sum, float left, wide right) {
    /* With the intrinsic, GCC 12 stores every sum at every step. */
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(_mm512_set1_ps(left)), "v"(right));
    return sum;
}
#else
#define add_product(sum, left, right) ((sum) + (left) * (right))
#endif

/* Inlined, `vectors` is a constant, and the sums stay in registers. */
static inline __attribute__((always_inline)) void multiply_tile(
    count rows, count inner, int vectors, const float *left, count row_step, count inner_step,
    const wide panel[][TILE_VECTORS], float *output, count columns, int add) {
    const float *own[TILE_ROWS];
    wide sums[TILE_ROWS][TILE_VECTORS] = {0};
    for (int row = 0; row < TILE_ROWS; row++) own[row] = left + smaller(row, rows - 1) * row_step;
    for (count k = 0; k < inner; k++)
        for (int row = 0; row < TILE_ROWS; row++)
            for (int v = 0; v < vectors; v++)
                sums[row][v] = add_product(sums[row][v], own[row][k * inner_step], panel[k][v]);
#pragma GCC unroll 6
    for (int row = 0; row < TILE_ROWS; row++)
        for (int v = 0; v < vectors && row < rows; v++) {
            wide *target = (wide *)(output + row * columns) + v;
            if (add) sums[row][v] += *target;
            *target = sums[row][v];
        }
}

/* output = left @ right, or += with `add`. Only `left` may have any strides. `columns` is a multiple of WIDE. */
void multiply(count rows, count inner, count columns, const float *left, count row_step, count inner_step,
              const float *right, float *output, count add) {
#pragma omp parallel for collapse(2)
    for (count top = 0; top < rows; top += BLOCK_ROWS)
        for (count column = 0; column < columns; column += TILE_VECTORS * WIDE)
            for (count first = 0; first < inner; first += PANEL_ROWS) {
                /* A copy of this part of `right` stays in the fastest cache, whatever its stride. */
                wide panel[PANEL_ROWS][TILE_VECTORS] __attribute__((aligned(64)));
                count depth = smaller(PANEL_ROWS, inner - first);
                count vectors = smaller(TILE_VECTORS, (columns - column) / WIDE);
                for (count k = 0; k < depth; k++)
                    for (int v = 0; v < TILE_VECTORS; v++)
                        if (v < vectors) panel[k][v] = ((const wide *)(right + (first + k) * columns + column))[v];
                for (count row = top; row < smaller(top + BLOCK_ROWS, rows); row += TILE_ROWS) {
                    const float *from = left + row * row_step + first * inner_step;
                    float *to = output + row * columns + column;
#define TILE(n) multiply_tile(rows - row, depth, n, from, row_step, inner_step, panel, to, columns, add || first)
                    switch (vectors) {
                        case 1: TILE(1); break;
                        case 2: TILE(2); break;
                        case 3: TILE(3); break;
                        default: TILE(TILE_VECTORS);
                    }
                }
            }
}

#ifdef __AVX512BF16__
/* Rounds to bfloat16, so that each 32 bits of `pairs` hold two neighbours of a row. `size` is a multiple of 2 * WIDE. */
void pair_columns(count size, const wide *matrix, wide *pairs) {
    for (count i = 0; i < size / (2 * WIDE); i++) pairs[i] = (wide)_mm512_cvtne2ps_pbh(matrix[2 * i + 1], matrix[2 * i]);
}

/* The same for two neighbours of a column. An odd last row is paired with zeros. */
void pair_rows(count rows, count columns, const wide *matrix, wide *pairs) {
    const __m512i alternating = _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,
                                                 23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
    count vectors = columns / WIDE;
    for (count row = 0; row < rows; row += 2)
        for (count v = 0; v < vectors; v++) {
            wide upper = matrix[row * vectors + v], lower = row + 1 < rows ? matrix[(row + 1) * vectors + v] : (wide){0};
            __m512i rounded = (__m512i)_mm512_cvtne2ps_pbh(lower, upper);
            pairs[row / 2 * vectors + v] = (wide)_mm512_permutexvar_epi16(alternating, rounded);
        }
}
#endif
