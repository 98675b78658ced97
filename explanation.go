package freshsql

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// An Explanation is what the cache would do with a statement. It holds no literal
// of the statement and no argument.
type Explanation struct {
	Cacheable bool `json:"cacheable"`
	// Reason is why not, as a key of Stats.BypassesByReason or "unconfirmed". Why
	// says it in words, and Remedy says what to do about it.
	Reason string `json:"reason,omitempty"`
	Why    string `json:"why,omitempty"`
	Remedy string `json:"remedy,omitempty"`
	// Tables lists the tables and views that a query's result depends on.
	Tables []Dependency `json:"tables,omitempty"`
	// Lifetime is how long a result is kept at most. Zero is no limit.
	Lifetime time.Duration `json:"lifetime_ns,omitempty"`
	// MaxAge is set if a result up to that old will do, whatever was written.
	MaxAge time.Duration `json:"max_age_ns,omitempty"`
	// Until is about when the clock will change the result, or zero if that does not read it.
	Until time.Time `json:"until,omitzero"`
	// Window says whether a result serves calls whose bounds have moved, and if not, why.
	// It is empty for a statement without a time in it.
	Window string `json:"window,omitempty"`
	// Tier says how a result is found to be hot or cold.
	Tier string `json:"tier,omitempty"`
	// Invalidates lists the tables whose results the statement drops, or "*" for all.
	Invalidates []string `json:"invalidates,omitempty"`
	// Footprints says which rows and columns the statement reads or writes. A write
	// drops only the results that have a footprint which overlaps one of its own.
	Footprints []Footprint `json:"footprints,omitempty"`
	// ReadOnly is set for a query that was followed to the end, and that neither
	// writes, locks, nor calls a function that differs from call to call, clocks aside.
	ReadOnly bool `json:"read_only"`
}

// A Dependency is a table or view that a result depends on.
type Dependency struct {
	Name string `json:"name"`
	// Via is how the statement reaches it, outermost first, such as
	// "view public.sales". It is empty if the statement names it.
	Via  []string `json:"via,omitempty"`
	View bool     `json:"view,omitempty"`
	// Watches lists those that report its changes. A view's are its tables'.
	Watches []string `json:"watches,omitempty"`
}

// A Footprint is the part of a table that one use of it touches.
type Footprint struct {
	Table string `json:"table"`
	// Columns is nil for all of them.
	Columns []string `json:"columns"`
	// Conditions hold for each row, and have ? for each value.
	Conditions []string `json:"conditions,omitempty"`
	// Fallback says what made the footprint wider than the statement suggests.
	Fallback string `json:"fallback,omitempty"`
}

// String spells the explanation out, one fact to a line.
func (x Explanation) String() string {
	lines := []string{"cacheable"}
	if !x.Cacheable {
		lines = []string{"not cached: " + x.Why, "remedy: " + x.Remedy}
	}
	for _, table := range x.Tables {
		lines = append(lines, table.describe())
	}
	switch {
	case slices.Contains(x.Invalidates, "*"):
		lines = append(lines, "invalidates: every result")
	case len(x.Invalidates) > 0:
		lines = append(lines, "invalidates: "+strings.Join(x.Invalidates, ", "))
	}
	for _, f := range x.Footprints {
		lines = append(lines, f.describe())
	}
	if x.Window != "" {
		lines = append(lines, "window: "+x.Window)
	}
	if !x.Until.IsZero() {
		lines = append(lines, "clock: the result holds until "+x.Until.Format("2006-01-02 15:04:05 MST"))
	}
	if x.Cacheable {
		lines = append(lines, "lifetime: "+x.describeLifetime(), "tier: "+x.Tier)
	}
	return strings.Join(lines, "\n")
}

func (x Explanation) describeLifetime() string {
	switch {
	case x.MaxAge > 0:
		return x.Lifetime.String() + ", whatever is written"
	case x.Lifetime > 0:
		return "until a table changes, and at most " + x.Lifetime.String()
	}
	return "until a table changes"
}

func (d Dependency) describe() string {
	line := "table: " + d.Name
	if d.View {
		line = "view: " + d.Name
	}
	if len(d.Via) > 0 {
		line += ", through " + strings.Join(d.Via, " > ")
	}
	switch {
	case len(d.Watches) > 0:
		line += ", watched by " + strings.Join(d.Watches, " and ")
	case !d.View:
		line += ", not watched"
	}
	return line
}

func (f Footprint) describe() string {
	columns := "all columns"
	if f.Columns != nil {
		columns = cmp.Or(strings.Join(f.Columns, ", "), "no column")
	}
	rows := "any row"
	if len(f.Conditions) > 0 {
		rows = "rows where " + strings.Join(f.Conditions, " and ")
	}
	line := "footprint: " + f.Table + " (" + columns + "), " + rows
	if f.Fallback != "" {
		line += "; widened by " + f.Fallback
	}
	return line
}
