/* Finds the words of a job that survive subsampling, and their windows. The result is the same as
   that of cython_kernels/word2vec/windows.pxd. A thread takes one id, or one word.

   An id's mark has bit 0 set if it is kept, and bit 32 if it starts a sentence. So the running sum
   of the marks counts the words in its lower half and the sentences in its upper. */

#define FIRST_WORD 2u /* as in cython_kernels/common/token_ids.pxd */
#define ID_MASK 0x7fffffffu

/* Writes each id's row in the vocabulary, and its mark. */
KERNEL mark_ids(const u32 *ids, i64 count, const int *word_numbers, i64 tokens, const u32 *keep_thresholds,
                i64 vocabulary, u64 seed, i64 origin, u32 *rows, i64 *marks) {
    i64 i = thread_number();
    if (i >= count) return;
    u32 word = (ids[i] & ID_MASK) - FIRST_WORD;
    if (word_numbers) word = word < tokens ? word_numbers[word] : -1;
    u32 draw = (u32)random_at(random_at(seed, SUBSAMPLING), origin + i);
    rows[i] = word;
    marks[i] = (i64)(ids[i] > ID_MASK) << 32 | (word < vocabulary && draw <= keep_thresholds[word]);
}

/* Compacts the kept rows into `words`, given the running `sums` of the marks. Sentence s is
   words[starts[s]] up to words[starts[s + 1]]; sentence 0 began before the job. `bounds` gets the
   indices in `words` that correspond to the ids `first` and `last`. */
KERNEL pack_words(const u32 *rows, const i64 *marks, const i64 *sums, i64 count, i64 first, i64 last,
                  u32 *words, int *sentences, int *starts, int *bounds) {
    i64 i = thread_number();
    if (i >= count) return;
    int sentence = (int)(sums[i] >> 32), after = (int)sums[i], index = after - (int)(marks[i] & 1);
    if (index < after) words[index] = rows[i], sentences[index] = sentence;
    if (marks[i] >> 32) starts[sentence] = index;
    if (i == 0) starts[0] = 0;
    if (i == count - 1) starts[sentence + 1] = after;
    if (i == first) bounds[0] = index;
    if (i == last - 1) bounds[1] = after;
}

/* Counts the distinct centre words. `distinct` and `is_seen`, a flag for each word, must start at
   0. */
KERNEL count_distinct(const u32 *words, const int *bounds, int *is_seen, int *distinct) {
    i64 centre = bounds[0] + thread_number();
    if (centre >= bounds[1]) return;
    int *flag = is_seen + words[centre];
    if (!*flag && !atomicExch(flag, 1)) atomicAdd(distinct, 1);
}

/* Writes where each centre's window starts and stops. */
KERNEL find_spans(const int *sentences, const int *starts, const int *bounds, i64 window, i64 shrink_windows,
                  u64 seed, i64 position, int *spans) {
    i64 centre = bounds[0] + thread_number();
    if (centre >= bounds[1]) return;
    i64 radius = shrink_windows ? 1 + below(random_at(stream(seed, RADII, position), centre), window) : window;
    i64 start = starts[sentences[centre]], stop = starts[sentences[centre] + 1];
    spans[2 * centre] = (int)max(start, centre - radius);
    spans[2 * centre + 1] = (int)min(stop, centre + radius + 1);
}
