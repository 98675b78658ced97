package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// Find returns the relations that a name stands for, as a person typed it.
func (c *Catalog) Find(typed string) ([]Name, error) {
	parts, err := parser.SplitName(typed)
	if err != nil {
		return nil, err
	}
	if c.mode != loaded {
		return []Name{{Name: strings.ToLower(parts[len(parts)-1].Text)}}, nil
	}
	var exact, loose []Name
	literal := strings.TrimSpace(typed) // a name may have dots of its own
	for name := range c.byName {
		if matches(parts, name, true) {
			exact = append(exact, name)
		} else if matches(parts, name, false) || strings.EqualFold(name.Name, literal) {
			loose = append(loose, name)
		}
	}
	if exact == nil {
		exact = loose
	}
	if exact == nil {
		return nil, fmt.Errorf("table %.100q does not exist", literal)
	}
	slices.SortFunc(exact, func(a, b Name) int {
		return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Name, b.Name))
	})
	return exact, nil
}

// Matches reports whether a typed name can stand for n, in any case.
func Matches(typed string, n Name) bool {
	parts, err := parser.SplitName(typed)
	return err == nil && matches(parts, n, false)
}

// matches ignores a database part, and the schema if n has none. With exact, a
// quoted part must have the same case.
func matches(parts []parser.Part, n Name, exact bool) bool {
	same := func(p parser.Part, name string) bool {
		return p.Text == name || (!exact || !p.Quoted) && strings.EqualFold(p.Text, name)
	}
	last := len(parts) - 1
	return same(parts[last], n.Name) && (last == 0 || n.Schema == "" || same(parts[last-1], n.Schema))
}

// Listed reports whether typed names one of the following: the relation that is
// read, a table that it is a partition of, or a view through which it is read.
func (c *Catalog) Listed(typed []string, read Read) bool {
	return slices.ContainsFunc(typed, func(typed string) bool {
		for _, step := range read.Via {
			view, isView := strings.CutPrefix(step, "view ")
			if schema, name, _ := strings.Cut(view, "."); isView && Matches(typed, Name{schema, name}) {
				return true
			}
		}
		return Matches(typed, read.Name) || descendsFrom(c.byName[read.Name], typed)
	})
}

func descendsFrom(r *relation, typed string) bool {
	return r != nil && slices.ContainsFunc(r.parents, func(parent *relation) bool {
		return Matches(typed, parent.Name) || descendsFrom(parent, typed)
	})
}

// Partial reports whether a lock hid some definitions when the catalog was read.
func (c *Catalog) Partial() bool { return c.partial }
