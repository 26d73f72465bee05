# Exact conversion between floats and decimal text, without the GIL and whatever the locale.
#
# Both directions compute in doubles, which is exact enough except very near a tie. They notice
# those cases and leave them to a slow routine.
from cython cimport floating
from libc.math cimport fabs, isfinite
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport strtod, strtof
from libc.string cimport memcpy

from compiler cimport __builtin_ctzll

cdef extern from * nogil:
    """
    #define DECADE(tens) \
        1e##tens##0, 1e##tens##1, 1e##tens##2, 1e##tens##3, 1e##tens##4, \
        1e##tens##5, 1e##tens##6, 1e##tens##7, 1e##tens##8, 1e##tens##9
    static const double POWERS_OF_TEN[] = {
        DECADE(0), DECADE(1), DECADE(2), DECADE(3), DECADE(4), DECADE(5)
    };
    """
    const double* POWERS_OF_TEN  # 1e0 .. 1e59; exact up to 1e22

cdef enum:
    MAX_DIGITS = 800  # more than can change the rounding of a double
    FLOAT_ROOM = 32   # bytes that write_float may touch


cdef inline double times_power_of_ten(double value, int exponent) noexcept nogil:
    return value * POWERS_OF_TEN[exponent] if exponent >= 0 else value / POWERS_OF_TEN[-exponent]


cdef inline const uint8_t* read_digits(const uint8_t* text, uint64_t* value) noexcept nogil:
    """Append the digits at `text` to `value`, 8 at a time, and return their end."""
    cdef uint64_t ones = 0x0101010101010101ULL, eight, others
    cdef int count = 8
    while count == 8:
        memcpy(&eight, text, 8)
        eight ^= ones * 0x30
        others = ((eight + ones * 0x76) | eight) & ones * 0x80
        count = __builtin_ctzll(others) >> 3 if others else 8
        eight = (eight << 4 * (8 - count)) << 4 * (8 - count)
        eight = (eight * 10 + (eight >> 8)) & 0x00FF00FF00FF00FFULL
        eight = (eight * 100 + (eight >> 16)) & 0x0000FFFF0000FFFFULL
        eight = (eight * 10000 + (eight >> 32)) & 0xFFFFFFFFULL
        value[0] = value[0] * <int64_t>POWERS_OF_TEN[count] + eight
        text += count
    return text


cdef inline const uint8_t* read_float(const uint8_t* text, floating* out) noexcept nogil:
    """Read a finite decimal number and return its end, or NULL. May read 8 bytes past it."""
    cdef uint64_t mantissa = 0, bits
    cdef int64_t digits, exponent = 0, written = 0
    cdef double value
    cdef bint is_exact, is_negative = text[0] == b"-", exponent_is_negative
    text += is_negative | (text[0] == b"+")
    cdef const uint8_t* start = text
    cdef const uint8_t* end
    while b"0" <= text[0] <= b"9":
        mantissa = mantissa * 10 + (text[0] - 48)
        text += 1
    digits = text - start
    if text[0] == b".":
        end = read_digits(text + 1, &mantissa)
        exponent = text + 1 - end
        digits -= exponent
        text = end
    end = text
    if not digits:
        return NULL
    if text[0] | 0x20 == b"e":
        exponent_is_negative = text[1] == b"-"
        text += 1 + (exponent_is_negative | (text[1] == b"+"))
        if not b"0" <= text[0] <= b"9":
            return NULL
        while b"0" <= text[0] <= b"9":
            written = min(written * 10 + (text[0] - 48), <int64_t>1 << 40)
            text += 1
        exponent += -written if exponent_is_negative else written
    if digits > 19:
        digits = significant_digits(start, end)

    is_exact = digits <= 19 and -37 <= exponent <= 19
    if is_exact:
        value = times_power_of_ten(<double>mantissa, exponent)
        if floating is float:
            memcpy(&bits, &value, 8)
            is_exact = ((bits & 0x1FFFFFFF) - 0x0FFFFFF8) > 16  # not half-way between two floats
        else:
            is_exact = mantissa >> 53 == 0 and exponent >= -22
    if not is_exact:
        value = read_slowly(start, end, exponent, floating is float)
        if not isfinite(value):
            return NULL
    out[0] = <floating>(value * (1 - 2 * is_negative))
    return text


cdef inline int64_t significant_digits(const uint8_t* text, const uint8_t* end) noexcept nogil:
    cdef int64_t count = 0
    while text < end:
        count += text[0] != b"." and (count > 0 or text[0] != b"0")
        text += 1
    return count


cdef inline double read_slowly(
    const uint8_t* text, const uint8_t* end, int64_t exponent, bint as_float
) noexcept nogil:
    """Parse the digits by `strtod` or `strtof`, without a point, so the locale has no effect."""
    cdef char[MAX_DIGITS + 32] plain
    cdef int count = 1
    plain[0] = b"0"
    while text < end:
        if text[0] != b"." and (count > 1 or text[0] != b"0"):
            if count < MAX_DIGITS:
                plain[count] = text[0]
                count += 1
            else:
                exponent += 1
                if text[0] != b"0":
                    plain[count - 1] = b"1"  # for rounding, any nonzero digit will do
        text += 1
    snprintf(&plain[count], 32, "e%lld", <long long>exponent)
    return strtof(plain, NULL) if as_float else strtod(plain, NULL)


cdef inline bint is_nearly_integer(double value) noexcept nogil:
    return fabs(value - <double><int64_t>(value + 0.5)) < 1e-6


cdef inline uint64_t eight_digits(uint64_t value) noexcept nogil:
    """Return the digits of a number below 1e8, one in each byte, the first in the lowest."""
    cdef uint64_t high = value // 10000
    value = high | (value - high * 10000) << 32
    high = (value * 10486 >> 20) & 0x0000007F0000007FULL
    value = high | (value - high * 100) << 16
    high = (value * 103 >> 10) & 0x000F000F000F000FULL
    return high | (value - high * 10) << 8


cdef inline char* write_float(float number, char* out) noexcept nogil:
    """Write the shortest decimal that reads back as `number`, as NumPy's `str` would.

    Return its end, or NULL for a number that the caller must write in some slower way.
    """
    cdef uint32_t bits
    cdef float below, above
    memcpy(&bits, &number, 4)
    out[0] = b"-"
    out += bits >> 31
    bits &= 0x7FFFFFFF
    cdef double value = fabs(number)
    if not bits:
        memcpy(out, b"0.0", 3)
        return out + 3
    if not 1e-37 < value < 1e6:  # NumPy's versions differ on how to write larger numbers
        return NULL

    # Scale to 9 digits. The decimals that round to this float are then the integers low..high.
    cdef int exponent = ((<int>(bits >> 23) - 127) * 1233) >> 12
    exponent += value * POWERS_OF_TEN[8 - exponent] >= 1e9
    cdef double scale = POWERS_OF_TEN[8 - exponent]
    bits -= 1
    memcpy(&below, &bits, 4)
    bits += 2
    memcpy(&above, &bits, 4)
    cdef double lower = (value + below) * 0.5 * scale, upper = (value + above) * 0.5 * scale
    if is_nearly_integer(lower) | is_nearly_integer(upper):
        return NULL
    cdef uint32_t low = <uint32_t>lower + 1, high = <uint32_t>upper
    # Drop digits while some multiple of the next power of ten is among them.
    cdef int dropped = (high // 10 * 10 >= low) + (high // 100 * 100 >= low)
    while high % <uint32_t>POWERS_OF_TEN[dropped + 1] <= high - low and dropped < 8:
        dropped += 1
    cdef uint32_t unit = <uint32_t>POWERS_OF_TEN[dropped]
    cdef double units = value * scale / unit
    cdef uint32_t digits = <uint32_t>(units + 0.5) * unit
    if is_nearly_integer(units + 0.5) | (digits < low) | (digits > high) | (digits >= 1000000000):
        return NULL
    return lay_out(digits, 9 - dropped, exponent, value < 1e-4, out)


cdef inline char* lay_out(
    uint32_t digits, int count, int exponent, bint scientific, char* out
) noexcept nogil:
    """Write the first `count` of 9 digits as a number, and return its end.

    The first digit stands for 10**exponent.
    """
    cdef char first = 48 + digits // 100000000
    cdef uint64_t rest = eight_digits(digits % 100000000) | 0x3030303030303030ULL
    if exponent < 0 and not scientific:
        memcpy(out, b"0.000000", 8)
        out += 1 - exponent
        out[0] = first
        memcpy(out + 1, &rest, 8)
        return out + count
    cdef int whole = 0 if scientific else exponent  # digits of `rest` before the point
    out[0] = first
    memcpy(out + 1, &rest, 8)
    out[1 + whole] = b"."
    rest >>= 8 * whole
    memcpy(out + 2 + whole, &rest, 8)
    if not scientific:
        return out + 1 + max(count, whole + 2)
    out += count + (count > 1)
    out[0], out[1], out[2], out[3] = b"e", b"-", 48 + -exponent // 10, 48 + -exponent % 10
    return out + 4
