package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/freshsql/freshsql/parser"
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

func sqlArgument(arg string) (string, []byte, error) { return "SQL", []byte(arg), nil }

func explain(cmd *cobra.Command, p *pools, in input) error {
	if len(parser.Script(in.text, p.syntax)) == 0 {
		return errors.New(in.name + " holds no statement")
	}
	x, err := p.cache.Explain(cmd.Context(), in.text)
	if err != nil {
		return err
	}
	return printReport(cmd, x, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, x)
		return err
	})
}
