package sqlite

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/freshsql/freshsql/internal/dialect"
)

// Fingerprint returns a text that changes with the schema of the main
// database. The version alone will not do: a file that is built again and
// renamed into place often has the same one.
func (database) Fingerprint(ctx context.Context, c dialect.Conn) (fingerprint string, err error) {
	err = withSchemaTimeout(ctx, c, func() error {
		version, err := c.Value(ctx, "pragma main.schema_version")
		if err != nil {
			return err
		}
		schema, err := c.Value(ctx, "select group_concat(sql, ';') from main.sqlite_master")
		fingerprint = fmt.Sprintf("%s %x", version, sha256.Sum256([]byte(schema)))
		return err
	})
	return fingerprint, err
}
