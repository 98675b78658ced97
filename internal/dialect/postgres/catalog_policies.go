package postgres

import (
	"regexp"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
)

const policyEnabled = "(select relrowsecurity from pg_class c where c.oid = polrelid)"

// policyText has an operator, which tells it from the lone call that stands for a column's cast.
func policyText(column string) string {
	return "format('(%s) and true', coalesce(pg_get_expr(" + column + ", polrelid), 'true'))"
}

// audienceSQL lists no roles for PUBLIC, nor for a built-in role, which may have members
// that no catalog lists.
func audienceSQL(reads string) string {
	return `concat((` + reads + `)::text, ' ', case when 16384 <= all (polroles) then array_to_string(polroles, ',') end, ' ',
		(select pg_get_userbyid(relowner) from pg_class c where c.oid = polrelid and not relforcerowsecurity))`
}

func addPolicy(r *catalog.Relation, detail, text string) {
	if text == "" {
		// A lock hid the policy, so what the visible rows depend on is unknown.
		r.Kind, r.Hidden = catalog.Foreign, true
		return
	}
	reads, rest, _ := strings.Cut(detail, " ")
	roles, owner, _ := strings.Cut(rest, " ")
	audience := catalog.Audience{Reads: reads != "false", Owner: owner}
	if roles != "" {
		audience.Roles = strings.Split(roles, ",")
	}
	if r.Audiences == nil {
		r.Audiences = map[int]catalog.Audience{}
	}
	r.Audiences[len(r.Policies)], r.Policies = audience, append(r.Policies, text)
}

var selectMembers = introspect.Select(`(with recursive has (role, member) as (
		select distinct role, role from pg_policy, unnest(polroles) role where role >= 16384
		union select has.role, m.member from has join pg_auth_members m on m.roleid = has.member)
	select * from has order by 1, 2) members`, "role", "pg_get_userbyid(member)")

func (l *loader) addMember(row []string) {
	if l.def.Members == nil {
		l.def.Members = map[string][]string{}
	}
	l.def.Members[row[0]] = append(l.def.Members[row[0]], row[1])
}

var selectExempt = introspect.Select("pg_roles where rolsuper or rolbypassrls order by oid", "rolname")

func (l *loader) addExempt(row []string) { l.def.Exempt = append(l.def.Exempt, row[0]) }

var customClause = regexp.MustCompile(`[{,]"?([\pL\pN_$]+\.[\pL\pN_$.]+)=`)

// settersOf returns a body that stands for a function's SET clauses, or "". A custom
// setting that was NULL before the call is empty after it.
func settersOf(config string) (body string) {
	for _, clause := range customClause.FindAllStringSubmatch(config, -1) {
		if !slices.Contains(extensionSettings, strings.ToLower(clause[1])) {
			body += "select set_config('" + clause[1] + "', null, true);"
		}
	}
	return body
}
