package age

import (
	"database/sql/driver"
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"
)

func TestDatesAsDriversSpellThem(t *testing.T) {
	at := time.Date(2020, 3, 4, 5, 6, 0, 0, time.UTC)
	for want, values := range map[time.Time][]driver.Value{
		at: {
			"2020-03-04 05:06", []byte("2020-03-04 05:06:00.000000"), "2020-03-04T05:06:00Z", "2020-03-04T05:06Z",
			"2020-03-04 07:06:00+02", "2020-03-04 00:06:00.0-05:00", "2020-03-04 05:06:00 UTC",
			"2020-03-04 06:06:00 +0100 CET m=+0.000000001", at.UnixMilli(), uint64(at.UnixMilli()),
			float64(at.UnixMilli()), fmt.Appendf(nil, "%d.000", at.UnixMilli()),
		},
		at.Truncate(24 * time.Hour): {"2020-03-04"},
		distantFuture:               {"infinity", int64(math.MaxInt64), math.Inf(1), at.AddDate(200000, 0, 0)},
		distantPast:                 {[]byte("-infinity"), int64(math.MinInt64), at.AddDate(-5000, 0, 0)},
		{}: {
			nil, "", true, int64(0), math.NaN(), time.Time{}, "0000-00-00", []byte("0000-00-00 00:00:00"), "12:30:00",
			"0001-01-01 00:00:00 +0000 UTC", "2020-13-01", "2020-03-04-17", "2020-03-04 was a Wednesday",
		},
	} {
		for _, value := range values {
			if got := dateOrEpochOf(value); !got.Equal(want) {
				t.Errorf("%T %[1]v: got %v, want %v", value, got, want)
			}
		}
	}
}

func FuzzDateText(f *testing.F) {
	f.Add("2020-03-04 06:06:00.5 +0100 CET")
	f.Fuzz(func(t *testing.T, text string) {
		date := parseDate(text)
		if again := parseDate(date.UTC().Format(time.RFC3339Nano)); date.Year() > 1000 && date.Year() < 9999 && !again.Equal(date) {
			t.Errorf("%q is %v, and then %v", text, date, again)
		}
	})
}

func TestNestedArgumentsAreDatedAndDetached(t *testing.T) {
	type span struct{ Days [1][]time.Time }
	at := time.Unix(1e9, 0)
	nested := func() map[string]any { return map[string]any{"a": &span{[1][]time.Time{{at}}}, "b": nil} }
	original := nested()
	args := detachArguments([]driver.NamedValue{{Value: original}})
	original["a"].(*span).Days[0][0] = time.Now()
	if !reflect.DeepEqual(args[0].Value, nested()) || !newestArgument(args).Equal(at) {
		t.Errorf("got %v, dated %v", args, newestArgument(args))
	}
}

func TestTieringIsDescribed(t *testing.T) {
	var rules Rules
	if got := rules.String(); got != "" {
		t.Errorf("untiered: %q", got)
	}
	rules.list = []rule{{"cache_tiering", "time_range", 7 * 24 * time.Hour}, {"cache_tiering.t", "column:c", time.Hour}}
	if got := rules.String(); got != "cache_tiering=time_range, hot for 7d; cache_tiering.t=column:c, hot for 1h0m0s" {
		t.Errorf("got %q", got)
	}
}
