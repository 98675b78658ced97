package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

func newExplain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [DSN] SQL",
		Short: "Say whether a statement is cached, and why not",
		Long: `Say whether a statement is cached, on which tables it depends, and what it
invalidates. The statement is not run. With - for SQL it is read from standard input.`,
		Example: `  freshsql explain shop.db 'select * from sales where sold > current_date'`,
		RunE:    withPools("SQL", sqlArgument, explain),
	}
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func sqlArgument(cmd *cobra.Command, arg string) (string, error) {
	if arg == "-" {
		return readText(cmd.InOrStdin())
	}
	return arg, nil
}

func explain(cmd *cobra.Command, p *pools, text string) error {
	x, err := p.cache.Explain(cmd.Context(), text)
	if err != nil {
		return err
	}
	return printReport(cmd, x, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, x)
		return err
	})
}
