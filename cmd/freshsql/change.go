package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/freshsql/freshsql/internal/dialect"
)

// changeGroup gives install or uninstall its subcommands and --print.
func changeGroup(group *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	group.PersistentFlags().Bool("print", false, "print the SQL that this database needs, and run none of it")
	group.AddCommand(commands...)
	group.RunE = func(cmd *cobra.Command, _ []string) error {
		return usageError(cmd, cmd.Name()+" needs one of etl, events or triggers")
	}
	return group
}

// applyPlan makes an action that applies or prints what plan returns.
func applyPlan(done string, plan func(*cobra.Command, *database, []string) (dialect.Change, error)) action {
	return func(cmd *cobra.Command, db *database, args []string) error {
		change, err := plan(cmd, db, args)
		for _, skipped := range change.Skipped {
			cmd.PrintErrln("freshsql: skipped", skipped)
		}
		if err != nil {
			return err
		}
		printing, _ := cmd.Flags().GetBool("print")
		report := done + "\n"
		switch {
		case printing && len(change.Steps) == 0:
			report = "-- nothing to change\n"
		case printing:
			report = change.Script()
		case len(change.Steps) == 0:
			report = "nothing to change\n"
		default:
			if err := db.Apply(cmd.Context(), db.conn, change); err != nil {
				return err
			}
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), report)
		return err
	}
}
