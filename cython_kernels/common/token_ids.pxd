# The id stream that kernels read: a uint32 per token, with its top bit set where a sentence starts.
cdef extern from *:
    """
    #define SENTENCE_START 0x80000000u
    #define ID_MASK 0x7fffffffu
    #define UNKNOWN 0u        /* a token outside a closed vocabulary */
    #define NO_TOKEN 1u       /* the only id of an empty sentence, so that it is counted */
    #define FIRST_WORD 2u     /* word number n has the id FIRST_WORD + n */
    """
    const unsigned int SENTENCE_START, ID_MASK, UNKNOWN, NO_TOKEN, FIRST_WORD
