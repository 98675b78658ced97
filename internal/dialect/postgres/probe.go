package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/freshsql/freshsql/internal/dialect"
)

var (
	// parsedSettings are those that a prepared statement keeps.
	parsedSettings = strings.Fields(`standard_conforming_strings timezone datestyle intervalstyle timezone_abbreviations
		lc_monetary transform_null_equals array_nulls`)
	// probedSettings start with the timeout.
	probedSettings = slices.Concat([]string{"statement_timeout", "lock_timeout", "search_path"}, parsedSettings)
	// pg_settings lacks these, or Settings leaves them out.
	unlistedSettings = strings.Fields("role session_authorization is_superuser application_name")
	movingSettings   = strings.Fields("transaction_isolation transaction_read_only transaction_deferrable in_hot_standby")
)

const (
	pathSQL = `pg_catalog.array_to_json(pg_catalog.current_schemas(false))::text`
	// Asking for a path that starts with pg_temp creates that schema, which is a write.
	harmlessPathSQL = `case when pg_catalog.current_setting('search_path') !~* 'pg_temp' then ` + pathSQL + ` end`

	sharedViewSQL = `pg_catalog.current_setting('transaction_isolation') = 'read committed'
		and pg_catalog.txid_current_if_assigned() is null`

	// restrictedSQL is true if some roles may lack the right to ask a prober's questions.
	restrictedSQL = `exists (select from pg_catalog.pg_proc where proacl is not null and proname = any ('{array_to_json,
		current_schemas,current_setting,current_database,concat,concat_ws,date_part,txid_current_snapshot,txid_current_if_assigned,
		pg_is_in_recovery,pg_conf_load_time,pg_postmaster_start_time,pg_stat_get_bgwriter_stat_reset_time,
		pg_last_wal_replay_lsn,pg_last_wal_receive_lsn}'))`
)

// probedSQL is a JSON array of the two users, the path, probedSettings and the named ones.
func probedSQL(path string, names []string) string {
	var sql strings.Builder
	sql.WriteString("pg_catalog.array_to_json(array[current_user::text, session_user::text, " + path)
	for _, name := range slices.Concat(probedSettings, names) {
		sql.WriteString(", pg_catalog.current_setting('" + name + "', true)")
	}
	return sql.String() + "])::text"
}

// A prober holds the part of an identity that only pg_settings can tell.
type prober struct {
	rest string
	// dotted are the names with a dot that pg_settings lists.
	dotted     []string
	restricted bool
	// answered holds the questions that have succeeded here.
	answered map[string]bool
	// check and probe are the latest texts, and names those that probe asks for.
	check, probe string
	names        []string
}

func (p *prober) Kind(name string) dialect.SettingKind {
	switch dotted := strings.Contains(name, "."); {
	case dotted && slices.Contains(p.dotted, name):
		return dialect.Listed
	case dotted && slices.Contains(extensionSettings, name):
		return dialect.Unloaded
	case dotted, slices.Contains(unlistedSettings, name):
		return dialect.Custom
	case slices.Contains(parsedSettings, name):
		return dialect.Parsed
	case slices.Contains(probedSettings, name):
		return dialect.Probed
	case slices.Contains(movingSettings, name):
		return dialect.Moving
	}
	return dialect.Listed
}

// apply puts the answer to probedSQL into id. Of its names, those of q.Named come first.
func (p *prober) apply(id *dialect.Identity, answer string, q dialect.ProbeQuestion) error {
	const timeout, parsed = 3, 6
	fixed := timeout + len(probedSettings)
	var values []*string
	// Decoding would make one character of all the bytes that are not UTF-8, and so one tenant of two.
	if !utf8.ValidString(answer) || json.Unmarshal([]byte(answer), &values) != nil || len(values) != fixed+len(q.Named)+len(q.Local) || slices.Contains(values[:fixed], nil) {
		return errors.New("the session's settings are not all known")
	}
	var path []string
	if err := json.Unmarshal([]byte(*values[2]), &path); err != nil {
		return err
	}
	path = append(path, "pg_catalog")
	id.Role, id.Path = *values[0], path
	id.Timeout, _ = time.ParseDuration(strings.TrimSuffix(*values[timeout], "in")) // "1min"
	id.Syntax.BackslashEscapes, id.Parsing = *values[parsed] == "off", joined(values[parsed:fixed])
	id.Settings = p.rest + joined(values[:parsed]) + id.Parsing
	if len(q.Local) > 0 {
		id.Settings += fmt.Sprint(q.Local) + joined(values[fixed+len(q.Named):])
	}
	id.Named = make(map[string]*string, len(q.Named))
	for i, name := range q.Named {
		id.Named[name] = values[fixed+i]
	}
	return nil
}

// joined uses the one character that no text of PostgreSQL's holds.
func joined(values []*string) string {
	var all strings.Builder
	for _, value := range values {
		if all.WriteByte(0); value != nil {
			all.WriteString(*value)
		}
	}
	return all.String()
}

func (p *prober) Probe(ctx context.Context, c dialect.Conn, id *dialect.Identity, q dialect.ProbeQuestion) (dialect.Snapshot, error) {
	if names := slices.Concat(q.Named, q.Local); p.probe == "" || !slices.Equal(names, p.names) {
		p.probe, p.names = p.check+", "+probedSQL(harmlessPathSQL, names), names
	}
	row, err := p.ask(ctx, c, p.probe, 3)
	if err == nil {
		err = p.apply(id, row[2], q)
	}
	return snapshotOf(row, id, err)
}

func (p *prober) Check(ctx context.Context, c dialect.Conn, id *dialect.Identity) (dialect.Snapshot, error) {
	row, err := p.ask(ctx, c, p.check, 2)
	return snapshotOf(row, id, err)
}

// checkSQL leaves out the server unless a pooler can change it. Asking for that freezes
// the statistics until the transaction ends.
func checkSQL(id *dialect.Identity) string {
	positions, server := `'0='`, serverSQL
	if id.Follows {
		positions = positionsSQL
	}
	if !id.Pooled {
		server = "''"
	}
	return snapshotQuery(positions, server) + ", " + sharedViewSQL
}

func snapshotOf(row []string, id *dialect.Identity, err error) (dialect.Snapshot, error) {
	if err != nil {
		return dialect.Snapshot{}, err
	}
	snapshot, err := parseSnapshot(row[0])
	if !id.Pooled {
		snapshot.Server = id.Server
	}
	return snapshot, err
}

// ask spares pgx the savepoint for a question that is known to succeed, since only then
// can that be a prepared statement.
func (p *prober) ask(ctx context.Context, c dialect.Conn, text string, columns int) ([]string, error) {
	const most = 8
	inTransaction := c.InTransaction
	c.InTransaction = inTransaction && (!c.PGX || c.Deallocated || p.restricted || !p.answered[text])
	row, err := c.Row(ctx, columns, text)
	if err != nil || len(p.answered) > most {
		clear(p.answered)
	}
	if err != nil {
		return nil, err
	}
	if p.answered[text] = true; inTransaction && row[1] != "true" {
		return nil, dialect.ErrApart
	}
	return row, nil
}
