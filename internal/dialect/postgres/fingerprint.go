package postgres

import (
	"context"
	"strings"

	"github.com/freshsql/freshsql/internal/dialect"
)

// Fingerprint returns a text that changes with the schema and with
// rights. It is the same for every role and session, and locks no user table.
func (database) Fingerprint(ctx context.Context, c dialect.Conn) (string, error) {
	row, err := c.Row(ctx, 2, fingerprintQuery)
	if err != nil {
		return "", err
	}
	if row[1] == "" || row[1] == unreadable {
		return row[0] + row[1], nil
	}
	distributed, err := signals{}.Query(ctx, c, row[1])
	return row[0] + " " + dialect.DigestRows(distributed), err
}

// qualify is for a lone statement, which cannot set a search path. It
// qualifies the operators, and each name that starts with @.
var qualify = strings.NewReplacer(
	" = ", " operator(pg_catalog.=) ",
	" <> ", " operator(pg_catalog.<>) ",
	" >= ", " operator(pg_catalog.>=) ",
	"@", "pg_catalog.",
).Replace

// Changing a catalog row gives it a new xmin, which freezing keeps, so a sum
// over the xmins notices any change. Two catalogs are hashed by value instead:
// TRUNCATE and REFRESH rewrite rows of pg_class, and pg_roles has no xmin.
//
// Each row names the relation or schema that it belongs to, which leaves out
// temporary objects, indexes and TOAST tables. OFFSET 0, IS TRUE and unnest make
// that one hashed lookup, whatever the statistics say. Users' OIDs start at
// 16384, 11 is pg_catalog, and an untouched built-in row has xmin 1.
var fingerprintQuery = qualify(`
with relations as (
	select oid, @hashtextextended(@concat_ws('/', relname, relacl, reloptions, relnamespace, relowner,
		relpersistence, relam, relrowsecurity, relforcerowsecurity), oid::bigint) as hash
	from @pg_class
	where oid >= 16384 and relkind = any ('{r,p,v,m,S,f,c}') and relpersistence <> 't'
), parts (owner, xmin) as (
	select attrelid, xmin from @pg_attribute where attrelid >= 16384
	union all select adrelid, xmin from @pg_attrdef
	union all select ev_class, xmin from @pg_rewrite where oid >= 16384
	union all select tgrelid, xmin from @pg_trigger
	union all select polrelid, xmin from @pg_policy
	union all select inhrelid, xmin from @pg_inherits
	union all select oid, xmin from @pg_namespace
	union all select connamespace, xmin from @pg_constraint where oid >= 16384
	union all select pronamespace, xmin from @pg_proc where xmin <> 1
	union all select typnamespace, xmin from @pg_type where oid >= 16384 and typrelid = 0 and typarray <> 0
	union all select (select typnamespace from @pg_type t where t.oid = enumtypid), xmin from @pg_enum
	union all select oprnamespace, xmin from @pg_operator where oid >= 16384
	union all select opcnamespace, xmin from @pg_opclass where oid >= 16384
	union all select collnamespace, xmin from @pg_collation where oid >= 16384
	union all select cfgnamespace, xmin from @pg_ts_config
	union all select dictnamespace, xmin from @pg_ts_dict
	union all select 11::@oid, xmin from @pg_ts_config_map
	union all select 11::@oid, xmin from @pg_cast where oid >= 16384
	union all select 11::@oid, xmin from @pg_event_trigger
	union all select 11::@oid, xmin from @pg_auth_members
	union all select 11::@oid, xmin from @pg_database where datname = @current_database()
	offset 0
)
select @concat_ws(' ',
	(select @sum(hash) from relations),
	(select @sum(@hash_array_extended(array[xmin], 0)) from parts
		where (owner = any (select @unnest(array(
			select oid from relations
			union all select oid from @pg_namespace where not @starts_with(nspname, 'pg_t'))))) is true),
	(select @sum(@hashtextextended(@concat(rolname, rolsuper, rolinherit, rolbypassrls), oid::bigint)) from @pg_roles)),
	`) + distributionSQL
