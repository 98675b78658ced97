package differential

import (
	"slices"
	"strings"
)

// newWrite returns a write, and the change that it makes if it finds rows.
func (s *schema) newWrite() (statement, change) {
	r := pick(s.dice, s.relations...)
	s.aliases = 0
	form := pick(s.dice, s.insertForm, s.insertForm, s.insertForm, s.updateForm, s.updateForm, s.updateForm, s.updateForm, s.deleteForm, s.otherForm)()
	sc := &scope{depth: 1, sources: []source{{r.name, []string{"id", "n", "m", "g", "s", r.own}, true}}}
	if strings.Contains(form, " o ") { // the alias of a second table
		sc.sources = append(sc.sources, source{"o", []string{"id", "n", "m"}, true})
	}
	form = strings.NewReplacer("{t}", r.name, "{own}", r.own, "{other}", pick(s.dice, "a", "b")).Replace(form)
	verb, _, _ := strings.Cut(form, " ")
	made := change{update: verb == "update"}
	if slices.Contains([]string{"insert", "update", "delete"}, verb) {
		made.table = r.tables[:1]
	}
	return s.finish(s.expand(sc, form)), made
}

func (s *schema) returning() string {
	return s.form("", "", "", "", " returning id", " returning *", " returning n as id", " returning id + 1 as id, m")
}

const row = "(id, n, m, {own}) values ({id}, {v}, {v}, {id})"

func (s *schema) insertForm() string {
	if s.oneIn(3) {
		return "insert into {t} (id, n, m, k) values ({id}, {v}, {v}, {key})"
	}
	return s.form(
		"insert into {t} "+row, "insert into {t} "+row+", ({id}, {v}, {v}, {id})",
		"insert into {t} (m, k, id, n) values ({v}, {key}, {id}, {v})", "insert into {t} (m, k, id, n) values ({v}, {key}, {id}, {v})",
		"insert into {t} (id, m) values ({id}, {v})", "insert into {t} (n, m) values ({v}, {v}), ({v}, {v})",
		"pm|insert into {t} values ({id}, {key}, default, {v}, {id}, default, default)", "pm|insert into {t} (id, n) values (default, {v})",
		"ms|insert into {t} (id, n) values (null, {v}), (0, null)", "ps|insert into {t} default values",
		"m|insert into {t} set id = {id}, n = {v}, m = n", "m|insert ignore into {t} "+row+", ({id}, null, {v}, {id})",
		"insert into {t} (id, n, m) select id + 2, m, n from {other} where id = {v}", "insert into {t} (id, n, m) select {id}, 1, 2 union all select {id}, 2, 1",
		"ps|insert into {t} (id, n) values (7, 1) union all select 6, 2",
		"ps|insert into {t} "+row+" on conflict do nothing",
		"ps|insert into {t} "+row+" on conflict (id) do update set n = excluded.n",
		"ps|insert into {t} "+row+" on conflict (id) do update set m = {v}, id = {id} where {t}.n = {v}",
		"ps|insert into {t} "+row+" on conflict ({own}) do update set n = excluded.m",
		"m|insert into {t} "+row+" on duplicate key update n = values(n)", "m|insert into {t} "+row+" on duplicate key update m = {v}, id = {id}",
		"ms|replace into {t} "+row, "s|insert or replace into {t} "+row, "s|insert or fail into {t} "+row+", (1, 1, 1, 1)",
		"s|insert into {t} (rowid, n) values ({id}, {v})") + s.returning()
}

func (s *schema) updateForm() string {
	set := s.form("n = {v}", "n = {v}", "m = {v}", "m = {v}", "{own} = {id}", "k = {key}", "id = {id}", "id = {t}.id + 1", "n = {t}.n % 3 + 1", "n = {c}", "n = {t}.m, m = {t}.n",
		"n = {v}, m = {v}", "m = null", "pm|n = default", "n = {scalar}", "n = case when {plain} then 1 else 2 end", "N = {v}", "ms|n = 1, n = 2", "m|n = 1, m = n",
		"ps|(n, m) = ({v}, {v})", "ps|(m, n) = (select 1, 2)", "s|rowid = {id}", "m|_rowid = {id}", "m|{t}.n = {v}")
	return s.form("update {t} set "+set+"{where}", "update {t} set "+set+" where {plain}", "update {t} set "+set+" where id = {id}", "update {t} set "+set+" where {plain} and {cond}",
		"ps|update {t} set "+set+"{where}"+s.returning(),
		"ps|update {t} set "+set+" from {other} o where o.id = {t}.m and {cond}", "ps|update {t} set "+set+" from {other} o where o.id = {v}",
		"ps|update {t} as z set n = {v} from {t} where {t}.id = {v}",
		"m|update {t} join {other} o on o.id = {t}.m set {t}.n = {v}, o.m = {v} where {plain}", "m|update {t} left join {other} o on o.id = {t}.m and {plain} set {t}.n = {v}",
		"m|update {t}, {other} o set o.n = {v} where {plain}", "m|update ignore {t} set "+set+"{where} order by id limit 1",
		"s|update or replace {t} set "+set+"{where}")
}

func (s *schema) deleteForm() string {
	return s.form("delete from {t} where {cond}"+s.returning(), "delete from {t} where id = {id}", "delete from {t} where {plain} and {cond}",
		"p|delete from {t} using {other} o where o.id = {t}.m and {plain}", "m|delete {t} from {t} join {other} o on o.id = {t}.m where {plain}",
		"m|delete o from {t} join {other} o on o.id = {t}.m where {plain}", "m|delete from {t} where {plain} order by id limit 1")
}

// otherForm returns a write that does not look like one, or something that only looks like one.
func (s *schema) otherForm() string {
	return s.form(
		"p|with w as (update {t} set n = {v} where {plain} returning id) select count(*) from w",
		"p|with w as (delete from {t} where {plain} returning *) insert into {other} (id, n, m) select id + 1, m, n from w",
		"p|with w as (update {t} set m = {v} where id = {id}) update {t} set n = {v} where id = {id}",
		"p|with w as (insert into {t} (id, n) values ({id}, {v}) returning id) select 1 as id",
		"ps|with w as (select 2 as id) update {t} set n = {v} where id in (select id from w)",
		"p|merge into {t} using {other} o on o.id = {t}.id + 1 and {plain} when matched then update set n = {v} when not matched then insert (id, n) values (o.id + 3, 1)",
		"p|select bump({v})", "p|update b set m = bump(2) where id = {v}", "p|do $$ begin update a set n = n % 3 + 1 where id = 2; end $$",
		"ps|update {t} set n = 1 where id = 1; update {t} set m = 2 where id = 2",
		"p|notify news", "pm|select id from {t} where {plain} for update", "update {t} set n = 1 where false", "pm|truncate b")
}
