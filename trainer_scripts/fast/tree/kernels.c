/* Attention over a tree of tokens, GELU and layer norm, each with its gradient. kernels.py calls them.

   A head has only 12 or 16 coordinates, too few to fill the vector unit. So LANES heads go through side by side:
   a token's projection is laid out as [query, key, value][group of heads][coordinate][lane]. */

#include <math.h>
#include <stdint.h>

typedef int64_t count;
typedef float lanes __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

int lane_count(void) { return LANES; }

/* For x <= 0, to 2e-7, in a form that compilers vectorise. Tiny results become 0, since denormals are slow. */
static inline float exp_of_negative(float x) {
    /* Adding 1.5 * 2^23 rounds to a whole number, and leaves that number in the low bits. */
    union { float value; uint32_t bits; } power = {x * 1.44269504f + 12582912.0f};
    float whole = power.value - 12582912.0f;
    float r = x - whole * 0.693359375f + whole * 2.12194440e-4f;
    float series = 1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
    power.bits = (power.bits + 127) << 23;
    return x < -30 ? 0 : series * power.value;
}

/* Turn the first 2 * pairs coordinates of each query and key. With -sines, it is its own gradient. */
void turn(count tokens, count groups, count size, count pairs, const count *positions, const float *cosines,
          const float *sines, lanes *projected) {
#pragma omp parallel for
    for (count token = 0; token < tokens; token++)
        for (count group = 0; group < 2 * groups; group++) {
            lanes *head = projected + (token * 3 * groups + group) * size;
            for (count pair = 0; pair < pairs; pair++) {
                float cosine = cosines[positions[token] * pairs + pair], sine = sines[positions[token] * pairs + pair];
                lanes first = head[pair], second = head[pair + pairs];
                head[pair] = first * cosine - second * sine;
                head[pair + pairs] = second * cosine + first * sine;
            }
        }
}

/* products[k] = vector . the row of `table` at path[k]. Four keys at a time keep the multipliers busy. */
static inline void dot_with_each(const lanes *vector, const lanes *table, count stride, const count *path, count keys,
                                 count size, lanes *products) {
    for (count key = 0; key < keys; key += 4) {
        const lanes *rows[4];
        lanes sums[4] = {0};
        for (int k = 0; k < 4; k++) rows[k] = table + path[key + k < keys ? key + k : key] * stride;
        for (count i = 0; i < size; i++)
            for (int k = 0; k < 4; k++) sums[k] += vector[i] * rows[k][i];
        for (int k = 0; k < 4; k++) products[key + k] = sums[k];
    }
}

/* mixed = the sum of weights[k] * the row of `table` at path[k]. */
static inline void mix(const lanes *weights, const lanes *table, count stride, const count *path, count keys,
                       count size, lanes *mixed) {
    count i = 0;
    for (; i + 4 <= size; i += 4) {
        lanes sums[4] = {0};
        for (count key = 0; key < keys; key++)
            for (int k = 0; k < 4; k++) sums[k] += weights[key] * table[path[key] * stride + i + k];
        for (int k = 0; k < 4; k++) mixed[i + k] = sums[k];
    }
    for (; i < size; i++) {
        lanes sum = {0};
        for (count key = 0; key < keys; key++) sum += weights[key] * table[path[key] * stride + i];
        mixed[i] = sum;
    }
}

static inline void softmax(lanes *scores, count keys) {
    lanes top = scores[0], total = {0};
    for (count key = 1; key < keys; key++)
        for (int lane = 0; lane < LANES; lane++)
            top[lane] = scores[key][lane] > top[lane] ? scores[key][lane] : top[lane];
    for (count key = 0; key < keys; key++) scores[key] -= top;
    float *flat = (float *)scores;
    for (count i = 0; i < keys * LANES; i++) flat[i] = exp_of_negative(flat[i]);
    for (count key = 0; key < keys; key++) total += scores[key];
    total = 1 / total;
    for (count key = 0; key < keys; key++) scores[key] *= total;
}

/* How much a group of heads attends to each token on a path, from the last of them. */
static inline void weigh(const lanes *heads, count width, count size, const count *path, count keys, float scale,
                         const lanes *bias, count groups, lanes *weights) {
    dot_with_each(heads + path[keys - 1] * 3 * width, heads + width, 3 * width, path, keys, size, weights);
    for (count key = 0; key < keys; key++) weights[key] *= scale;
    for (count key = 0; bias && key < keys; key++) weights[key] += bias[key * groups];
    softmax(weights, keys);
}

/* A query is a row and a position. It sees the tokens paths[row][0..position], of which it is the last.
   `biases`, if given, are added to the scores, and laid out as [token][position of the key][head]. */
void attend(count queries, count groups, count size, count longest, double scale, const count *rows,
            const count *positions, const count *paths, const lanes *projected, const lanes *biases, float *output) {
    count width = groups * size;
#pragma omp parallel for schedule(static, 16)
    for (count query = 0; query < queries; query++) {
        const count *path = paths + rows[query] * longest, keys = positions[query] + 1;
        lanes weights[keys + 3], mixed[size];
        for (count group = 0; group < groups; group++) {
            const lanes *heads = projected + group * size;
            const lanes *bias = biases ? biases + path[keys - 1] * longest * groups + group : 0;
            weigh(heads, width, size, path, keys, scale, bias, groups, weights);
            mix(weights, heads + 2 * width, 3 * width, path, keys, size, mixed);
            /* The output is in the stock order, head by head. */
            float *own = output + (query * width + group * size) * LANES;
            for (count i = 0; i < size; i++)
                for (int lane = 0; lane < LANES; lane++) own[lane * size + i] = mixed[i][lane];
        }
    }
}

/* Adds to both gradients. It takes one thread, since rows share tokens. */
void attend_backward(count queries, count groups, count size, count longest, double scale, const count *rows,
                     const count *positions, const count *paths, const lanes *projected, const lanes *biases,
                     const float *output_gradient, lanes *gradient, lanes *bias_gradient) {
    count width = groups * size, stride = 3 * width;
    lanes weights[longest + 3], slopes[longest + 3], incoming[size], mixed[size];
    for (count query = 0; query < queries; query++)
        for (count group = 0; group < groups; group++) {
            const count *path = paths + rows[query] * longest, keys = positions[query] + 1, token = path[keys - 1];
            const count start = group * size, first_bias = token * longest * groups + group;
            const lanes *heads = projected + start, *asking = heads + token * stride;
            const float *own = output_gradient + (query * width + start) * LANES;
            for (count i = 0; i < size; i++)
                for (int lane = 0; lane < LANES; lane++) incoming[i][lane] = own[lane * size + i];
            weigh(heads, width, size, path, keys, scale, biases ? biases + first_bias : 0, groups, weights);
            dot_with_each(incoming, heads + 2 * width, stride, path, keys, size, slopes);
            lanes mean = {0};
            for (count key = 0; key < keys; key++) mean += weights[key] * slopes[key];
            for (count key = 0; key < keys; key++) {
                lanes weight = weights[key], slope = weight * (slopes[key] - mean);
                if (biases) bias_gradient[first_bias + key * groups] += slope;
                slopes[key] = slope *= (float)scale;
                lanes *of_key = gradient + path[key] * stride + width + start, *of_value = of_key + width;
                for (count i = 0; i < size; i++) {
                    of_key[i] += slope * asking[i];
                    of_value[i] += weight * incoming[i];
                }
            }
            mix(slopes, heads + width, stride, path, keys, size, mixed);
            for (count i = 0; i < size; i++) gradient[token * stride + start + i] += mixed[i];
        }
}

/* values = gelu(values + bias), and its derivative in `slopes` if that is given.
   The normal distribution's tail is formula 7.1.26 of Abramowitz and Stegun, which is good to 1e-7. */
void gelu(count tokens, count width, const float *bias, float *restrict values, float *restrict slopes) {
#pragma omp parallel for
    for (count token = 0; token < tokens; token++) {
        float unwanted[width], *row = values + token * width, *slope = slopes ? slopes + token * width : unwanted;
#pragma omp simd
        for (count i = 0; i < width; i++) {
            float x = row[i] + bias[i], bell = exp_of_negative(-0.5f * x * x), t = 1 / (1 + 0.23164189f * fabsf(x));
            float series = 0.1274148f + t * (-0.1422484f + t * (0.7107069f + t * (-0.7265760f + t * 0.5307027f)));
            float tail = bell * t * series, below = x < 0 ? tail : 1 - tail;
            row[i] = x * below;
            slope[i] = below + 0.39894228f * x * bell;
        }
    }
}

/* slopes *= output_gradient, and each column's sum is added to `bias_gradient`. */
void gelu_backward(count tokens, count width, const float *output_gradient, float *restrict slopes,
                   float *restrict bias_gradient) {
    for (count token = 0; token < tokens; token++)
        for (count i = 0; i < width; i++)
            bias_gradient[i] += slopes[token * width + i] *= output_gradient[token * width + i];
}

/* `moments` gets each token's mean, and 1 / its standard deviation. */
void norm(count tokens, count width, double epsilon, const float *input, const float *weight, const float *bias,
          float *restrict output, float *restrict moments) {
#pragma omp parallel for
    for (count token = 0; token < tokens; token++) {
        const float *x = input + token * width;
        float mean = 0, squares = 0;
#pragma omp simd reduction(+ : mean)
        for (count i = 0; i < width; i++) mean += x[i];
        mean /= width;
#pragma omp simd reduction(+ : squares)
        for (count i = 0; i < width; i++) squares += (x[i] - mean) * (x[i] - mean);
        float scale = 1 / sqrtf(squares / width + (float)epsilon);
        for (count i = 0; i < width; i++) output[token * width + i] = (x[i] - mean) * scale * weight[i] + bias[i];
        moments[2 * token] = mean, moments[2 * token + 1] = scale;
    }
}

/* Writes `gradient`, and adds to the other two. */
void norm_backward(count tokens, count width, const float *input, const float *weight, const float *moments,
                   const float *output_gradient, float *restrict gradient, float *restrict weight_gradient,
                   float *restrict bias_gradient) {
    for (count token = 0; token < tokens; token++) {
        const float *x = input + token * width, *incoming = output_gradient + token * width;
        float mean = moments[2 * token], scale = moments[2 * token + 1], sum = 0, along = 0;
#pragma omp simd reduction(+ : sum, along)
        for (count i = 0; i < width; i++) {
            float product = incoming[i] * (x[i] - mean) * scale;
            weight_gradient[i] += product;
            bias_gradient[i] += incoming[i];
            sum += incoming[i] * weight[i];
            along += product * weight[i];
        }
        sum /= width, along *= scale / width;
        for (count i = 0; i < width; i++)
            gradient[token * width + i] = scale * (incoming[i] * weight[i] - sum - (x[i] - mean) * along);
    }
}
