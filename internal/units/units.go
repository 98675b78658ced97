// Package units reads durations and sizes as people type them, and writes counts. Its
// errors never quote the input, which may be a misplaced password.
package units

import (
	"errors"
	"math/big"
	"regexp"
	"strings"
	"time"
)

var (
	errDuration = errors.New("want a duration such as 500ms, 30s, 5m, 1h30m or 7d")
	errSize     = errors.New("want a size such as 512KiB, 64MiB or 1.5GiB")

	// term matches a leading number and its unit.
	term = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*(\pL*)\s*`)

	durationUnits = spellings(map[int64]string{
		int64(time.Nanosecond):    "ns nanosecond nanoseconds",
		int64(time.Microsecond):   "us µs μs microsecond microseconds",
		int64(time.Millisecond):   "ms msec millisecond milliseconds",
		int64(time.Second):        "s sec secs second seconds",
		int64(time.Minute):        "m min mins minute minutes",
		int64(time.Hour):          "h hr hrs hour hours",
		int64(24 * time.Hour):     "d day days",
		int64(7 * 24 * time.Hour): "w week weeks",
	})
	sizeUnits = spellings(map[int64]string{
		1:       "b byte bytes",
		1 << 10: "k kb ki kib",
		1 << 20: "m mb mi mib",
		1 << 30: "g gb gi gib",
		1 << 40: "t tb ti tib",
	})
)

// maxLength is far above any real value, and bounds the arithmetic.
const maxLength = 200

func spellings(names map[int64]string) map[string]int64 {
	units := map[string]int64{}
	for unit, list := range names {
		for name := range strings.FieldsSeq(list) {
			units[name] = unit
		}
	}
	return units
}

// ParseDuration reads a duration that is not negative, in any case: 0, 300ms,
// 1.5d, 1d12h or "7 days". A day is 24 hours.
func ParseDuration(text string) (time.Duration, error) {
	if strings.TrimSpace(text) == "0" {
		return 0, nil
	}
	total, terms := sum(text, durationUnits)
	if terms == 0 {
		return 0, errDuration
	}
	return time.Duration(total), nil
}

// ParseSize reads a number of bytes, in any case: 4096, 64mb, "64 MiB" or 1.5g.
// As in PostgreSQL's settings, every unit is a power of 1024.
func ParseSize(text string) (int64, error) {
	if strings.Trim(text, "0123456789 \t") == "" {
		text += "b"
	}
	total, terms := sum(text, sizeUnits)
	if terms != 1 {
		return 0, errSize
	}
	return total, nil
}

// sum adds up numbers with units. It finds no terms in a text that is malformed or overflows.
func sum(text string, units map[string]int64) (total int64, terms int) {
	if len(text) > maxLength {
		return 0, 0
	}
	var exact big.Rat
	for text = strings.ToLower(strings.TrimSpace(text)); text != ""; terms++ {
		match := term.FindStringSubmatch(text)
		if match == nil || units[match[2]] == 0 {
			return 0, 0
		}
		number, _ := new(big.Rat).SetString(match[1]) // the pattern admits only decimals
		exact.Add(&exact, number.Mul(number, big.NewRat(units[match[2]], 1)))
		text = text[len(match[0]):]
	}
	whole := new(big.Int).Quo(exact.Num(), exact.Denom())
	if !whole.IsInt64() {
		return 0, 0
	}
	return whole.Int64(), terms
}
