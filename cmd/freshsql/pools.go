package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dsn"
	"github.com/freshsql/freshsql/internal/workload"
	"github.com/freshsql/freshsql/parser"
)

// pools reach one database through a cache and without it.
type pools struct {
	bare, cached *sql.DB
	cache        *freshsql.Cache
	syntax       parser.Syntax
}

// An input is the text of a command's last argument, and what to call it in a message.
type input struct{ name, text string }

// withPools makes a RunE whose last argument is SQL or a file of it. Those can look
// like a DSN, so only the number of arguments tells whether a DSN was given.
func withPools(operand string, load loader, act func(*cobra.Command, *pools, input) error) func(*cobra.Command, []string) error {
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
		in, err := readInput(cmd, args[len(args)-1], load)
		if err != nil {
			return err
		}
		p, err := openPools(cmd, source)
		if err != nil {
			return err
		}
		defer p.bare.Close()
		defer p.cached.Close()
		return act(cmd, p, in)
	}
}

// A loader returns the name and the content of an argument other than -.
type loader func(arg string) (name string, data []byte, err error)

func readInput(cmd *cobra.Command, arg string, load loader) (in input, err error) {
	var data []byte
	if arg == "-" {
		in.name = "standard input"
		data, err = io.ReadAll(cmd.InOrStdin())
	} else {
		in.name, data, err = load(arg)
	}
	if err != nil {
		return in, err
	}
	if in.text, err = workload.Text(data); err != nil {
		return in, fmt.Errorf("%s: %w", in.name, err)
	}
	return in, nil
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
	if _, named := params["cache_watch"]; !named {
		if why := lacksDefaultWatch(cmd.Context(), source, syntax); why != "" {
			cmd.PrintErrln("freshsql: assuming cache_watch=self, which sees no write by others. The default watch\n" +
				"does not work here, since " + why + ". So the application's DSN must name a watch.")
			source = dsn.With(source, "cache_watch=self")
		}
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

// lacksDefaultWatch returns why, or "". Any other failure shows when the pools connect.
func lacksDefaultWatch(ctx context.Context, source string, syntax parser.Syntax) string {
	if syntax.Dialect == parser.Generic {
		return "the database has no dialect of its own"
	}
	db, err := sql.Open("freshsql", source)
	if err != nil {
		return ""
	}
	defer db.Close()
	why, _ := errors.AsType[dialect.Unproven](db.PingContext(ctx))
	return string(why)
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
