package differential

import (
	"fmt"
	"slices"
	"strings"
)

// A source is an item of a FROM clause.
type source struct {
	alias    string
	integers []string
	hasKey   bool // it has the column k
}

// A scope is the sources of one query block.
type scope struct {
	sources []source
	outer   *scope
	depth   int
}

func (sc *scope) inner() *scope { return &scope{outer: sc, depth: sc.depth + 1} }

// apart returns the scope of a block that cannot see this one.
func (sc *scope) apart() *scope { return &scope{depth: sc.depth + 1} }

// owners counts the sources that have a column.
func (sc *scope) owners(column string) (n int) {
	for _, src := range sc.sources {
		if slices.Contains(src.integers, column) || column == "k" && src.hasKey {
			n++
		}
	}
	return n
}

// column names an integer column of the block, or now and then of the one around it.
func (s *schema) column(sc *scope) string {
	if sc.outer != nil && s.oneIn(6) {
		sc = sc.outer
	}
	src := pick(s.dice, sc.sources...)
	// Conditions spare each other only on the same column, so some columns are favoured.
	return s.name(sc, src, pick(s.dice, src.integers[:pick(s.dice, 1, 1, 2, 3, len(src.integers))]...))
}

func (s *schema) name(sc *scope, src source, column string) string {
	unique := sc.owners(column) == 1
	if s.oneIn(10) {
		column = s.form(strings.ToUpper(column), `ps|"`+column+`"`, "ms|`"+column+"`", "s|["+column+"]")
	}
	if unique && s.oneIn(2) {
		return column
	}
	return src.alias + "." + column
}

// number spells a value of an integer column.
func (s *schema) number(most int) string {
	switch n := 1 + s.IntN(most); s.IntN(40) {
	case 0:
		return s.spell(pick[any](s.dice, nil, 0, fmt.Sprint(" 0", n), float64(n)+0.5))
	case 1:
		return fmt.Sprintf(s.form("%d + 1", "(%d)", "cast(%d.5 as integer)", "p|%d::bigint", "4 - %d"), n)
	default:
		return s.spell(n)
	}
}

// expand fills the holes of a form that concern a scope.
func (s *schema) expand(sc *scope, form string) string {
	return fill(form, func(name string) string {
		switch name {
		case "c":
			return s.column(sc)
		case "v":
			return s.number(4)
		case "id":
			return s.number(7)
		case "key":
			return s.spell(pick(s.dice, s.keys...))
		case "k":
			src := pick(s.dice, sc.sources...)
			if !src.hasKey {
				return "null"
			}
			return s.name(sc, src, "k")
		case "alias":
			return pick(s.dice, sc.sources...).alias
		case "array":
			if s.target.Name == "pgx" && s.oneIn(2) {
				return s.bind([]int64{s.Int64N(5), s.Int64N(5)})
			}
			return s.spell(fmt.Sprintf(pick(s.dice, "{%d,%d}", `{ %d , "%d",NULL}`, "{{%d},{%d}}", "[0:1]={%d,%d}"), s.IntN(5), s.IntN(5)))
		case "plain":
			return s.plainCondition(sc)
		case "cond":
			return s.condition(sc)
		case "where":
			return s.where(sc)
		case "column":
			return s.subquery(sc, "{c}")
		case "scalar":
			return s.subquery(sc, pick(s.dice, "max({own})", "count(*)", "sum({own})"))
		case "block":
			return s.block(sc.apart())
		}
		panic("no such hole: " + name)
	})
}

func (s *schema) subquery(outer *scope, list string) string {
	if outer.depth >= 2 {
		return "(select 2)"
	}
	sc := outer.inner()
	from := s.from(sc)
	// An aggregate of an outer column alone would belong to the outer block.
	list = strings.Replace(list, "{own}", s.column(&scope{sources: sc.sources[:1]}), 1)
	return "(select " + s.expand(sc, list) + " from " + from + s.where(sc) + ")"
}

// plainCondition returns one that restricts a column.
func (s *schema) plainCondition(sc *scope) string {
	return s.expand(sc, s.form("{c} = {v}", "{c} = {v}", "{c} = {v}", "{c} = {v}", "{c} = {id}", "{v} = {c}", "{c} in ({v}, {id})", "{k} = {key}", "{k} = {key}",
		"{c} < {v}", "{c} >= {v}", "{v} < {c}", "{c} <= {v}", "{c} between {v} and {id}", "p|{c} = any({array})", "p|{c} = any(array[{v}, 3])"))
}

func (s *schema) condition(sc *scope) string {
	if s.IntN(5) < 3 {
		return s.plainCondition(sc)
	}
	return s.expand(sc, s.form(
		"{plain} or {plain}", "({plain} or {cond})", "({plain} and {plain} or {plain})", "({cond} and {plain})", "m|{plain} xor {plain}", "m|{plain} || {plain}", "m|{plain} && {plain}",
		"not {plain}", "not ({plain} and {plain})", "not not {plain}", "m|!({plain})", "{c} <> {v}", "{c} != {v}", "{c} not in ({v}, {v})", "{c} not between {v} and {v}",
		"({plain}) is false", "{plain} is false", "{plain} is not true", "{plain} is null", "({plain}) = false", "ms|{c} = {v} = 0", "{c} in ({v}, {v}) = false", "ms|{c} between 1 and 2 = 0",
		"{c} is null", "{c} is not null", "ps|{c} isnull", "ps|{c} is distinct from {v}", "ps|{c} is not distinct from {v}", "m|{c} <=> {v}", "s|{c} is {v}", "s|{c} == {v}",
		"case when {plain} then 0 else 1 end = 1", "case when {plain} and {plain} and {plain} then false else true end", "coalesce({plain}, true)", "coalesce({c}, 1) = {v}",
		"{c} + 1 = {v}", "{c} = {v} + {c}", "-{c} < -2", "{c} = 5 % 3", "{c} = 1 | 2", "p|{c} = 3 # 1", "ms|{c} = 0 || 2", "ps|{c} || '' = '1'", "p|{c}::text = '1'", "p|{c}::boolean = true",
		"{c} = {c}", "{c} = {c}", "{c} < {c}", "{c} in ({v}, {c})", "{v} in ({c}, {c})", "{c} between {c} and {v}", "2 between {c} and {c}", "p|{c} between symmetric 3 and 1",
		"({c}, {c}) = (1, 2)", "({c}, {c}) > (2, 2)", "({c}, {c}) in ((1, 2), (2, 1))", "p|{c} <> all({array})", "p|{c} = all('{}')", "p|{c} < any({array})",
		"{k} = {k}", "{k} >= {key}", "{k} < {key}", "{k} in ({key}, {key})", "ms|{k} = {c}",
		"exists {column}", "not exists {column}", "{c} in {column}", "{c} not in {column}", "{c} = {scalar}", "pm|{c} > all {column}", "pm|{c} = any {column}", "p|n_of({c}) = {v}"))
}

func (s *schema) where(sc *scope) string {
	return s.expand(sc, pick(s.dice, "", " where {cond}", " where {cond}", " where {plain}", " where {plain}", " where {plain}",
		" where {cond} and {cond}", " where {plain} and {cond}", " where {plain} and {plain}"))
}

// source adds a source to the scope, and returns its text.
func (s *schema) source(sc *scope) string {
	s.aliases++
	src := source{alias: fmt.Sprint("t", s.aliases), integers: []string{"id", "n", "m"}}
	// An alias may be the name of a table, or hide one of the block around it.
	if name := pick(s.dice, "a", "b"); s.oneIn(3) && !slices.ContainsFunc(sc.sources, func(other source) bool { return other.alias == name }) {
		src.alias = name
	}
	defer func() { sc.sources = append(sc.sources, src) }()
	if sc.depth < 2 && s.oneIn(6) {
		if s.target.Engine == "postgres" && len(sc.sources) > 0 && s.oneIn(3) {
			return "lateral (" + s.block(sc.inner()) + ") " + src.alias
		}
		return "(" + s.block(sc.apart()) + ") " + src.alias
	}
	r := pick(s.dice, s.relations...)
	s.read += r.tables
	src.integers, src.hasKey = append(src.integers, "g", "s", r.own), true
	if s.oneIn(10) && len(r.name) == 1 {
		src.integers = append(src.integers, s.form("id", "s|rowid", "s|oid", "m|_rowid"))
		return fmt.Sprintf(s.form("%s as %s", "p|%s %s (n, k, m, id)", "p|only %s %s", "p|public.%s %s", "s|main.%s %s"), r.name, src.alias)
	}
	if r.name == src.alias {
		return r.name
	}
	return r.name + " " + src.alias
}

func (s *schema) from(sc *scope) string {
	text := s.source(sc)
	for len(sc.sources) < 3 && s.oneIn(2+sc.depth+2*(len(sc.sources)-1)) {
		join := s.form(" join ", " join ", " left join ", " left join ", " left outer join ", " right join ", "ps| full join ", " cross join ")
		left, right := pick(s.dice, sc.sources...), s.source(sc)
		added := sc.sources[len(sc.sources)-1]
		equal := func() string {
			return left.alias + "." + pick(s.dice, "id", "id", "n", "m") + " = " + added.alias + "." + pick(s.dice, "id", "id", "n", "m")
		}
		switch form := s.IntN(10); {
		case join == " cross join ":
			return text + pick(s.dice, join, ", ") + right
		case form == 0 && len(sc.sources) == 2:
			text += " natural" + join + right
		case form <= 2 && len(sc.sources) == 2:
			text += join + right + " using (" + pick(s.dice, "id", "n", "id, m") + ")"
		case form == 4 && s.oneIn(2) && s.target.Engine == "postgres":
			text += join + right + pick(s.dice, " cross join ", " natural join ") + "(select 1 one) one" + added.alias + " on " + s.plainCondition(sc)
		case form == 3 && left.hasKey && added.hasKey:
			text += join + right + " on " + left.alias + ".k = " + added.alias + ".k"
		default:
			text += join + right + " on " + equal() + s.expand(sc, pick(s.dice, "", " and {plain}", " and {plain}", " and {cond}"))
		}
		if s.oneIn(8) {
			text = "(" + text + ")"
		}
	}
	return text
}

// block returns a query with the integer columns id, n and m, whose rows do not
// depend on the order in which the database finds them.
func (s *schema) block(sc *scope) string {
	const list = "select {c} as id, {c} as n, {c} as m"
	if sc.depth < 2 && s.oneIn(8) {
		return s.expand(sc, s.form(
			"select * from ({block}) l union all select * from ({block}) r", "select * from ({block}) l except select * from ({block}) r",
			"with c as ({block}) select * from c where id = {v}", "with c (n, id, m) as ({block}) select id, n, m from c where id = {v}",
			"with c as ({block}) select l.id, r.n, r.m from c l, c r where l.id = {v}",
			"p|with b as (select id, m as n, n as m from b) select id, n, m from b where n = {v}",
			"with b as (select id, m as n, n as m from a) select id, n, m from b where n = {v}",
			"with recursive c as (select id, n, m from a where id = {v} union select a.id, a.n, a.m from a join c on a.id = c.m) select * from c"))
	}
	from := s.from(sc)
	form := s.form(list+" @", list+" @", list+" @", list+" @", list+" @", "select distinct {c} as id, {c} as n, 1 as m @",
		"select {c} as id, {c} as n, {scalar} as m @",
		"select {c} as id, case when {cond} then 1 else 2 end as n, coalesce({c}, 1) as m @",
		"select {c} as id, rank() over (order by {c}) as n, sum({c}) over (partition by {c}) as m @",
		"select {c} as id, count(*) over w as n, 1 as m @ window w as (partition by {c})",
		"select {g} as id, count(*) as n, max({c}) as m @ group by {g}",
		"select {g} as id, sum({c}) as n, 1 as m @ group by {g} having max({c}) = {v}",
		"select min({c}) as id, count(*) as n, sum({c}) as m @",
		"ps|select count(*) filter (where {plain}) as id, count(*) as n, 1 as m @",
		"p|select {g} as id, count(*) as n, 1 as m @ group by rollup ({g})",
		"p|select distinct on (2) {c} as id, {c} as n, {c} as m @ order by 2, 1, 3",
		list+" @ order by {c}, 1, 2, 3 limit 2", list+" @ order by 1 desc, 2, 3 limit 1 offset 1", "pm|"+list+" @ order by 2, 1, 3 fetch first 1 rows only",
		list+" @ {set} select id, n, m from b where id = {v}")
	form = strings.NewReplacer("{g}", s.column(&scope{sources: sc.sources}), "{set}", pick(s.dice, "union", "union all", "intersect", "except")).Replace(form)
	before, after, _ := strings.Cut(form, "@")
	return s.expand(sc, before) + "from " + from + s.where(sc) + s.expand(sc, after)
}

func (s *schema) newRead() read {
	s.read, s.aliases = "", 0
	sc, text, ordered := &scope{}, "", false
	if s.oneIn(2) {
		text = s.block(sc)
		ordered = strings.HasSuffix(text, "offset 1") || strings.HasSuffix(text, "limit 2")
	} else {
		from := s.from(sc)
		list := s.form("*", "{alias}.*", "count(*)", "1", "{c}", "{c}", "{c}, {k}", "{c} n", "p|{alias}", "p|to_jsonb({alias})", "p|row({alias}.*)::text",
			"p|count({alias}.*)", "p|{alias} is not null", "p|({alias}).n", "p|{alias}.total", "p|{alias}.to_jsonb")
		text = "select " + s.expand(sc, list) + " from " + from + s.where(sc)
	}
	return read{statement: s.finish(text), tables: s.read, ordered: ordered}
}
