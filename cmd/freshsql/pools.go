package main

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/dsn"
	"github.com/freshsql/freshsql/parser"
)

// pools reach one database through a cache and without it.
type pools struct {
	bare, cached *sql.DB
	cache        *freshsql.Cache
	syntax       parser.Syntax
}

// withPools makes a RunE whose last argument is SQL or a file of it. Those can look
// like a DSN, so only the number of arguments tells whether a DSN was given.
func withPools(operand string, load func(*cobra.Command, string) (string, error), act func(*cobra.Command, *pools, string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		source := os.Getenv(dsnVariable)
		switch flag := cmd.Flag("dsn"); {
		case len(args) == 1 && flag.Changed:
			source = flag.Value.String()
		case len(args) == 2 && !flag.Changed:
			source = args[0]
		case len(args) != 1:
			return usageError(cmd, "give one DSN, then "+operand+" as one argument")
		}
		if source == "" {
			return usageError(cmd, "give a DSN before "+operand+", or set "+dsnVariable)
		}
		text, err := load(cmd, args[len(args)-1])
		if err != nil {
			return err
		}
		p, err := openPools(cmd, source)
		if err != nil {
			return err
		}
		defer p.bare.Close()
		defer p.cached.Close()
		if len(parser.Script(text, p.syntax)) == 0 {
			return errors.New(operand + " holds no statement")
		}
		return act(cmd, p, text)
	}
}

func openPools(cmd *cobra.Command, source string) (*pools, error) {
	syntax, params, err := detectSyntax(cmd.Context(), source)
	if err != nil {
		return nil, err
	}
	rest, _, err := dsn.Split(source)
	if err != nil {
		return nil, err
	}
	if _, named := params["cache_watch"]; !named && (syntax.Dialect == parser.MySQL || syntax.Dialect == parser.Generic) {
		cmd.PrintErrln("freshsql: assuming cache_watch=self, which sees no write by others. This database has no\n" +
			"default watch, so the application's DSN must name one: triggers, events, etl or self.")
		source = dsn.With(source, "cache_watch=self")
	}
	connector, _, err := dsn.Open(params["cache_driver"], rest)
	if err != nil {
		return nil, err
	}
	p := &pools{syntax: syntax}
	if p.cached, err = sql.Open("freshsql", source); err != nil {
		return nil, err
	}
	if p.cache, err = freshsql.From(p.cached); err != nil {
		return nil, errors.Join(err, p.cached.Close())
	}
	p.bare = sql.OpenDB(connector)
	return p, nil
}

// detectSyntax returns the database's rules for quotes and comments, and the cache's parameters.
func detectSyntax(ctx context.Context, source string) (parser.Syntax, map[string]string, error) {
	db, err := connect(ctx, source)
	if err != nil {
		return parser.Syntax{}, nil, err
	}
	defer db.conn.Real.Close()
	id, err := db.dialect.Identify(ctx, db.conn)
	id.Syntax.Dialect = db.dialect.Traits().Syntax
	return id.Syntax, db.params, err
}

func printReport(cmd *cobra.Command, report any, plain func(io.Writer) error) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); !asJSON {
		return plain(cmd.OutOrStdout())
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}

// readText reads UTF-8, or what a byte order mark announces.
func readText(r io.Reader) (string, error) {
	text, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if !bytes.Contains(text, []byte("\n")) { // lines may end in CR alone
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	return string(text), err
}
