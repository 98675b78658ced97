package dialect

import (
	"database/sql/driver"
	"reflect"
	"regexp"
	"runtime"
	"strconv"
	"strings"
)

// A Driver is what is known of the code behind a connection. Its zero value
// assumes nothing.
type Driver struct {
	// Known is set if every layer is a driver or tracer that takes no role, tenant
	// or setting from a call's context.
	Known bool
	// ResetHook is set if the application's code runs when the connection is reused.
	ResetHook bool
	// PQ and PGX are set if that driver is the innermost layer.
	PQ, PGX bool
	// CountsChanged is set if an update certainly reports the rows that it changed, and not all that it found.
	CountsChanged bool
	// PID is the process that PostgreSQL named in its handshake, or "". A pooler
	// makes up its own.
	PID string
}

const (
	pqPackage     = "github.com/lib/pq"
	pgxPackage    = "github.com/jackc/pgx/stdlib"
	bunPackage    = "github.com/uptrace/bun/driver/pgdriver"
	tracerPackage = "github.com/XSAM/otelsql"
)

// knownDrivers maps each driver's package to the fields that lead to its PID.
var knownDrivers = map[string][]string{
	pqPackage:                              {"pid"},
	pgxPackage:                             {"conn", "pgConn", "pid"},
	bunPackage:                             {"processID"},
	"github.com/go-sql-driver/mysql":       nil,
	"modernc.org/sqlite":                   nil,
	"github.com/mattn/go-sqlite3":          nil,
	"github.com/glebarez/go-sqlite":        nil,
	"github.com/ncruces/go-sqlite3/driver": nil,
	"github.com/duckdb/duckdb-go":          nil,
	"github.com/marcboeker/go-duckdb":      nil,
}

var (
	connType     = reflect.TypeFor[driver.Conn]()
	majorVersion = regexp.MustCompile(`/v\d+\b`)
)

// NewConn looks through a connection's wrappers for a driver that it knows. It
// reads private fields, since no driver exports these facts.
func NewConn(c driver.Conn) Conn {
	const deepest = 8
	d, v := Driver{Known: true}, reflect.ValueOf(c)
	for range deepest {
		if v = concrete(v); v.Kind() != reflect.Struct {
			break
		}
		pkg := majorVersion.ReplaceAllString(v.Type().PkgPath(), "")
		if path, known := knownDrivers[pkg]; known {
			d.PQ, d.PGX, d.PID = pkg == pqPackage, pkg == pgxPackage, number(field(v, path...))
			if d.PQ && d.PID == "" {
				d.PID = number(field(v, "processID")) // its name in lib/pq 1.10
			}
			foundRows := field(v, "cfg", "ClientFoundRows")
			d.CountsChanged = foundRows.Kind() == reflect.Bool && !foundRows.Bool()
			d.ResetHook = d.PGX && !isEmptyHook(field(v, "resetSessionFunc"))
			return Conn{Real: c, Driver: d, statements: map[string]preparedQuery{}}
		}
		d.Known, v = d.Known && pkg == tracerPackage, wrappedConn(v)
	}
	return Conn{Real: c}
}

// wrappedConn returns the first field of a wrapper that holds a connection.
func wrappedConn(wrapper reflect.Value) reflect.Value {
	for _, v := range wrapper.Fields() {
		if inner := concrete(v); inner.IsValid() && reflect.PointerTo(inner.Type()).Implements(connType) {
			return inner
		}
	}
	return reflect.Value{}
}

// isEmptyHook reports whether hook is certainly the one that pgx installs by default.
func isEmptyHook(hook reflect.Value) bool {
	if hook.Kind() != reflect.Func {
		return false // a release of pgx that keeps its hook elsewhere
	}
	if hook.IsNil() {
		return true
	}
	// It takes the name of the caller that it is inlined in, but keeps its file.
	file, _ := runtime.FuncForPC(hook.Pointer()).FileLine(hook.Pointer())
	return strings.Contains(file, "/jackc/pgx") && strings.HasSuffix(file, "/stdlib/sql.go")
}

func concrete(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	return v
}

func field(v reflect.Value, path ...string) reflect.Value {
	for _, name := range path {
		if v = concrete(v); v.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		v = v.FieldByName(name)
	}
	return v
}

func number(v reflect.Value) string {
	switch {
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	}
	return ""
}

// PackageOf returns the import path of the package that defines a driver.
func PackageOf(d driver.Driver) string {
	t := reflect.TypeOf(d)
	if t == nil {
		return ""
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.PkgPath()
}
