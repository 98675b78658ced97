package age

import (
	"database/sql/driver"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Throughout this file the zero time stands for no date.

// Dates are kept between these two, so that no sum overflows.
var (
	distantPast   = time.Date(1000, 1, 1, 0, 0, 0, 0, time.UTC)
	distantFuture = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
)

// maxDateText is longer than any date that a driver writes.
const maxDateText = 96

func newer(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func withinRange(t time.Time) time.Time {
	switch year := t.Year(); {
	case year == 0 || year == 1: // a time of day, or a zero date in some zone
		return time.Time{}
	case year < distantPast.Year():
		return distantPast
	case year > distantFuture.Year():
		return distantFuture
	}
	return t
}

// dateOf returns the date that a value is, or spells.
func dateOf(value driver.Value) time.Time {
	if t, ok := value.(time.Time); ok {
		return withinRange(t)
	}
	return parseDate(shortText(value))
}

func shortText(value driver.Value) string {
	switch v := value.(type) {
	case string:
		if len(v) <= maxDateText {
			return v
		}
	case []byte:
		if len(v) <= maxDateText {
			return string(v)
		}
	}
	return ""
}

// dateOrEpochOf also takes a number, or the text of one, for epoch milliseconds.
func dateOrEpochOf(value driver.Value) time.Time {
	if date := dateOf(value); !date.IsZero() {
		return date
	}
	var millis float64
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		millis = float64(v.Int())
	case v.CanUint():
		millis = float64(v.Uint())
	case v.CanFloat():
		millis = v.Float()
	default:
		millis, _ = strconv.ParseFloat(shortText(value), 64) // 0 if it is no number
	}
	if millis == 0 || math.IsNaN(millis) {
		return time.Time{}
	}
	return time.UnixMilli(int64(min(max(millis, float64(distantPast.UnixMilli())), float64(distantFuture.UnixMilli()))))
}

// parseDate reads ISO 8601 as SQLite, MySQL and PostgreSQL write it, and what
// time.Time.String does, which SQLite's driver stores. No zone means UTC.
func parseDate(text string) time.Time {
	const day = len(time.DateOnly)
	switch {
	case text == "infinity":
		return distantFuture
	case text == "-infinity":
		return distantPast
	case len(text) < day || text[4] != '-' || text[7] != '-':
		return time.Time{}
	}
	layout := time.DateOnly
	if len(text) > day {
		if text[day] != ' ' && text[day] != 'T' {
			return time.Time{}
		}
		rest := strings.TrimLeft(text[day+1:], "0123456789:.")
		clock := text[day+1 : len(text)-len(rest)]
		// After an offset come only the zone's name and a monotonic reading.
		zone, _, _ := strings.Cut(strings.TrimPrefix(rest, " "), " ")
		layout += clockLayout(clock) + zoneLayout(zone)
		text = text[:day] + clock + zone
	}
	t, err := time.Parse(layout, text)
	if err != nil {
		return time.Time{}
	}
	return withinRange(t)
}

func clockLayout(clock string) string {
	if len(clock) == len("15:04") {
		return "15:04"
	}
	return time.TimeOnly // it takes a fraction too
}

func zoneLayout(zone string) string {
	switch {
	case zone == "" || zone == "UTC":
		return zone
	case len(zone) == len("+02"):
		return "Z07"
	case len(zone) == len("+0200"):
		return "Z0700"
	}
	return "Z07:00"
}
