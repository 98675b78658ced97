package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/freshsql/freshsql/internal/catalog"
)

func newPurge() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "purge [DSN] {TABLE... | --all}",
		Short: "Drop the cached results of tables, on every server",
		Long: `Add rows to the event table. Caches with cache_watch=events then drop the results
that read those tables. If a table does not exist, nothing is purged.`,
		Example: `  freshsql purge sales public.customer
  freshsql purge --all`,
		RunE: connected(tablesOr(&all), purge),
	}
	cmd.Flags().BoolVar(&all, "all", false, "purge every table")
	addEventTable(cmd)
	return cmd
}

func purge(cmd *cobra.Command, db *database, tables []string) error {
	if slices.Contains(tables, "*") { // as in an event row
		tables = nil
	}
	names, err := db.resolve(cmd.Context(), tables)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		names = []catalog.Name{{Name: "*"}}
	}
	if err := db.WriteEvents(cmd.Context(), db.conn, db.eventTable(cmd), names); err != nil {
		return err
	}
	for _, name := range names {
		cmd.Println("purged", name)
	}
	db.warnIfUnwatched(cmd, "events")
	return nil
}
