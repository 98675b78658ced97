package testdb

// Must returns the value, and panics at an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A Failer is a *testing.T, a *testing.B or a *rapid.T.
type Failer interface {
	Helper()
	Fatal(args ...any)
}

// Check ends the test if err is not nil.
func Check(t Failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
