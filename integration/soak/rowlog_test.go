package soak

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

// logFaults strike at PostgreSQL's log of rows.
var logFaults = []fault{
	{name: "log overwritten", suits: logsRows, inject: lapTheLog},
	{name: "logged columns migrated", suits: logsRows, inject: migrateLoggedColumns},
	{name: "log upgraded from format 1", suits: logsRows, inject: upgradeTheLog},
}

func logsRows(s setup) bool { return s.watch == "triggers" && strings.HasPrefix(s.driver, "p") }

func TestLogFaults(t *testing.T) {
	for i, f := range logFaults {
		s := setup{driver: []string{"pq", "pgx"}[i%2], watch: "triggers"}
		t.Run(s.String()+"/"+f.name, func(t *testing.T) { s.rig(t).play(t, f, uint64(i), 4) })
	}
}

// lapTheLog has writes evicted from the log before any reader can hear of them.
func lapTheLog(ro *round) error {
	const evict = `do $$ declare last bigint; begin
		select max(xact) into last from freshsql_triggers.freshsql_changes where relation = '` + cellTable + `'::regclass;
		while (txid_current() - last) % 1024 <> 0 loop commit; end loop;
		update ` + cellTable + ` set w_a = w_a where id = 1;
	end $$`
	for _, reg := range ro.cells {
		if !reg.shared {
			continue
		}
		ro.reading.Lock()
		err := errors.Join(ro.writeOutside(reg, alone), execAll(ro.bare, evict))
		ro.reading.Unlock()
		if err = errors.Join(err, ro.await(readers, 20)); err != nil {
			return err
		}
	}
	return nil
}

// migrateLoggedColumns takes a column from under the triggers, and changes the type of a key.
func migrateLoggedColumns(ro *round) error {
	alter := func(how string) func() error {
		return func() error { return execAll(ro.bare, "alter table "+cellTable+" "+how) }
	}
	return ro.inSteps(alter("add spare int unique"), ro.installTriggers, alter("rename spare to idle"),
		alter("alter id type bigint"), ro.installTriggers, alter("drop idle"), alter("alter id type int"), ro.installTriggers)
}

func upgradeTheLog(ro *round) error {
	log, forT, _ := strings.Cut(testdb.TriggersFormat1, "drop trigger")
	forT, _, _ = strings.Cut("drop trigger"+forT, `drop trigger if exists freshsql_count on "public"."u"`)
	steps := []func() error{
		func() error { return ro.cache.UninstallTriggers(context.Background()) },
		func() error { return execAll(ro.bare, log) },
	}
	for _, table := range []string{"r0", "r1", "r2", "idle", cellTable} {
		steps = append(steps, func() error { return execAll(ro.bare, strings.ReplaceAll(forT, `"t"`, table)) })
	}
	return ro.inSteps(append(steps, ro.awaitQuietHit, ro.installTriggers)...)
}

// inSteps lets every client make some calls after each step.
func (ro *round) inSteps(steps ...func() error) error {
	for i, step := range steps {
		if err := errors.Join(eventually(fmt.Sprint("step ", i), step), ro.await(len(ro.progress), 3)); err != nil {
			return err
		}
	}
	return nil
}
