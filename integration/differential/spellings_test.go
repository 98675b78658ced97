package differential

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// TestSpellings sends plain statements to columns of many types. What varies is how
// the read and the write spell their values.
func TestSpellings(t *testing.T) {
	eachCase(t, 1, func(tr *trial) {
		var columns []family
		for _, f := range tr.families() {
			for _, name := range f.types {
				columns = append(columns, family{[]string{name}, f.values})
			}
		}
		columns = some(tr.dice, 10, columns)
		for i, f := range columns {
			tr.create(fmt.Sprintf("create table t%d (k %s, n int)", i, f.types[0]))
		}
		tr.open("self")
		setup, whole := tr.setup, tr.t
		for i, f := range columns {
			whole.Run(f.types[0], func(t *testing.T) {
				tr.t, tr.setup = t, append([]string{setup[0], setup[1+i]}, setup[1+len(columns):]...)
				tr.spellings(fmt.Sprint("t", i), f.values)
			})
		}
		tr.t = whole
	})
}

func (tr *trial) spellings(table string, values []any) {
	var accepted []any
	for _, v := range slices.Concat(values[:plainValues], some(tr.dice, 16, values)) {
		s := tr.finish(fmt.Sprintf("insert into %s values (%s, 0)", table, tr.spell(v)))
		if _, err := tr.app.Exec(s.text, s.args...); err == nil || tr.oneIn(3) {
			accepted = append(accepted, v)
		}
	}
	generate := func(form string) statement {
		return tr.finish(fill(form, func(name string) string {
			if name == "t" {
				return table
			}
			return tr.spell(pick(tr.dice, pick(tr.dice, accepted, accepted, values[:plainValues])...))
		}))
	}
	conditions := []string{"k = {v}", "k = {v}", "k = {v}", "k = {v}", "{v} = k", "k in ({v}, {v})", "k < {v}", "k <= {v}", "k > {v}", "{v} <= k",
		"k between {v} and {v}", "p|k = any(array[{v}, {v}])", "m|k <=> {v}", "s|k is {v}"}
	reads := make([]read, 12)
	for range 16 {
		tr.renew(reads, func() read {
			return read{statement: generate("select count(*), sum(n) from {t} where " + tr.form(conditions...)), tables: "t"}
		})
		where := " where " + tr.form(conditions...)
		s := generate(pick(tr.dice, "insert into {t} values ({v}, 1)", "insert into {t} (n, k) values (1, {v})", "insert into {t} values ({v}, 1) returning k",
			"update {t} set n = n + 1"+where, "update {t} set n = n + 1"+where, "update {t} set k = {v}, n = n + 1"+where, "delete from {t}"+where))
		var last change
		if tr.write(pick[handle](tr.dice, tr.app, tr.writer), s) {
			last = change{"t", strings.HasPrefix(s.text, "update")}
		}
		tr.compareAll(reads, last)
	}
}
