package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newStamp() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stamp [DSN]",
		Short: "Write the ETL timestamp, at the end of a load",
		Long: `Write the database's present time to the ETL timestamp. Caches with
cache_watch=etl then drop what it governs.

Stamp after a failed load too: it may have changed some tables.`,
		Example: `  trap 'freshsql stamp' EXIT
  dbt run`,
		RunE: connected(noTables, stamp),
	}
	addETLTable(cmd)
	return cmd
}

func stamp(cmd *cobra.Command, db *database, _ []string) error {
	table, err := db.etlTable(cmd)
	if err != nil {
		return err
	}
	if _, err := db.Resolve(cmd.Context(), db.conn, table); err != nil {
		return fmt.Errorf("%w (freshsql install etl creates it)", err)
	}
	if err := db.Stamp(cmd.Context(), db.conn, table); err != nil {
		return err
	}
	cmd.Println("stamped", table)
	db.warnIfUnwatched(cmd, "etl")
	return nil
}
