package results

import (
	"path"
	"reflect"
	"runtime"
	"strings"
	"sync"
)

// WithinQueryRow reports whether database/sql is calling for a QueryRow, and so will
// never ask for a second row. It tells its drivers nothing of that, so this reads the
// stack. A wrong "no" costs a miss.
func WithinQueryRow() bool {
	var stack [24]uintptr
	inSQL := false
	for _, pc := range stack[:runtime.Callers(2, stack[:])] {
		switch kind := frameAt(pc); {
		case kind == queryRowFrame:
			return true
		case kind == sqlFrame:
			inSQL = true
		case kind == otherFrame, inSQL:
			return false
		}
	}
	return false
}

type frameKind uint8

const (
	otherFrame frameKind = iota
	// wrapperFrame belongs to a driver that is known to read no row unasked.
	wrapperFrame
	sqlFrame
	queryRowFrame
)

var (
	frameKinds  sync.Map // by program counter
	thisPackage = reflect.TypeFor[Cache]().PkgPath()
	wrappers    = []string{thisPackage, path.Dir(path.Dir(thisPackage)), "github.com/ngrok/sqlmw", "github.com/XSAM/otelsql"}
)

func frameAt(pc uintptr) frameKind {
	if kind, ok := frameKinds.Load(pc); ok {
		return kind.(frameKind)
	}
	frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	kind := frameNamed(frame.Function)
	frameKinds.Store(pc, kind)
	return kind
}

func frameNamed(function string) frameKind {
	if name, ok := strings.CutPrefix(function, "database/sql."); ok {
		if name == "(*Row).Scan" || strings.HasSuffix(name, ").QueryRowContext") {
			return queryRowFrame
		}
		return sqlFrame
	}
	for _, wrapper := range wrappers {
		if strings.HasPrefix(function, wrapper+".") {
			return wrapperFrame
		}
	}
	return otherFrame
}
