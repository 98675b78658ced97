package codec

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// readyRows is a driver that hands over ready rows and knows no column types.
type readyRows struct {
	names []string
	rows  [][]driver.Value
}

func ready(rows ...[]driver.Value) *readyRows {
	r := &readyRows{rows: rows}
	for i := range rows[0] {
		r.names = append(r.names, fmt.Sprint("c", i))
	}
	return r
}

func (r *readyRows) Columns() []string { return r.names }
func (r *readyRows) Close() error      { return nil }

func (r *readyRows) Next(dest []driver.Value) error {
	if len(r.rows) == 0 {
		return io.EOF
	}
	copy(dest, r.rows[0])
	r.rows = r.rows[1:]
	return nil
}

type typedRows struct {
	*readyRows
	scanType reflect.Type
}

func (r typedRows) ColumnTypeScanType(int) reflect.Type { return r.scanType }

func record(r *Recorder, rows driver.Rows, limit int) ([]byte, error) {
	r.Start(rows, limit, NewAllowance(limit))
	row := make([]driver.Value, len(rows.Columns()))
	for rows.Next(row) == nil && r.Add(row) {
		continue
	}
	return r.Bytes(), r.Err()
}

func encode(t testing.TB, rows driver.Rows) []byte {
	t.Helper()
	data, err := record(new(Recorder), rows, math.MaxInt)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode(t testing.TB, data []byte) *Result {
	t.Helper()
	result, err := Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func replay(result *Result) *Rows {
	var rows Rows
	rows.Reset(result)
	return &rows
}

func everyType() []driver.Value {
	return []driver.Value{nil, true, false, "", "a\x00\xff", []byte(nil), []byte{}, []byte{0, 1},
		int64(math.MinInt64), int64(math.MaxInt64), int32(math.MinInt32), int16(math.MinInt16), int8(math.MinInt8), math.MinInt,
		uint64(math.MaxUint64), uint32(math.MaxUint32), uint16(math.MaxUint16), uint8(math.MaxUint8), uint(math.MaxUint),
		math.Inf(-1), math.SmallestNonzeroFloat64, float32(0.1),
		time.Time{}, time.Unix(1<<50, 999999999).UTC(), time.Unix(-1<<50, 1).In(time.FixedZone("", -3601))}
}

func items(n int) [][]driver.Value {
	rows := make([][]driver.Value, n)
	for i := range rows {
		rows[i] = []driver.Value{int64(i), int64(7 * i), fmt.Sprintf("%032x", i), fmt.Sprint("note ", i),
			1.5 * float64(i), time.Unix(1.7e9+int64(i), 0).UTC()}
	}
	return rows
}

func TestValuesComeBackWithTheirTypes(t *testing.T) {
	forwards, backwards := everyType(), everyType()
	slices.Reverse(backwards)
	data := encode(t, ready(forwards, backwards))
	result := decode(t, data)
	clear(data)
	if result.Len() != 2 || !reflect.DeepEqual(result.Row(0), forwards) || !reflect.DeepEqual(result.Row(1), backwards) {
		t.Errorf("got %#v", result.values)
	}
}

func TestFloatsKeepTheirBits(t *testing.T) {
	const nan64, nan32, minusZero = 0x7ff0000000000123, 0x7f800123, 1 << 63
	row := decode(t, encode(t, ready([]driver.Value{math.Float64frombits(nan64), math.Float32frombits(nan32), math.Float64frombits(minusZero)}))).Row(0)
	if math.Float64bits(row[0].(float64)) != nan64 || math.Float32bits(row[1].(float32)) != nan32 || math.Float64bits(row[2].(float64)) != minusZero {
		t.Errorf("got %v", row)
	}
}

func TestResultsWithoutRowsOrColumns(t *testing.T) {
	if r := decode(t, encode(t, &readyRows{names: []string{"", ""}})); r.Len() != 0 || len(r.Columns()) != 2 {
		t.Errorf("no rows: got %+v", r)
	}
	if r := decode(t, encode(t, ready(nil, nil, nil))); r.Len() != 3 || len(r.Row(2)) != 0 {
		t.Errorf("no columns: got %+v", r)
	}
}

func TestUnknownTypesAreDropped(t *testing.T) {
	var r Recorder
	for _, value := range []driver.Value{big.NewInt(1), sql.RawBytes("a"), time.Second, []string{"a"}, time.Now()} {
		data, err := record(&r, ready([]driver.Value{1, value}), 1000)
		if data != nil || !errors.Is(err, ErrType) || r.Add([]driver.Value{1, 2}) {
			t.Errorf("%T: got %q, %v", value, data, err)
		}
	}
	if data, _ := record(&r, ready(items(3)...), 1000); !bytes.Equal(data, encode(t, ready(items(3)...))) {
		t.Error("a used recorder differs from a new one")
	}
}

func TestLimitIsExact(t *testing.T) {
	size := len(encode(t, ready(items(3)...)))
	for limit := range size + 2 {
		data, err := record(new(Recorder), ready(items(3)...), limit)
		if tooLarge := limit < size; errors.Is(err, ErrTooLarge) != tooLarge || (data == nil) != tooLarge {
			t.Fatalf("%d bytes under a limit of %d: %v", size, limit, err)
		}
	}
}

func TestRecorderLetsGoOfLargeBuffers(t *testing.T) {
	var r Recorder
	huge := []driver.Value{strings.Repeat("x", 1<<20)}
	if n := bytesAllocated(func() { _, _ = record(&r, ready(huge), 1000) }); n > 1<<16 {
		t.Errorf("a value past the limit cost %d bytes", n)
	}
	_, err := record(&r, ready(huge), 2<<20)
	if r.Reset(); err != nil || cap(r.buf) > maxIdleBuffer {
		t.Errorf("kept %d bytes, error %v", cap(r.buf), err)
	}
}

func TestMissingInterfacesAnswerAsDatabaseSQLDoes(t *testing.T) {
	got := metadata(replay(decode(t, encode(t, ready([]driver.Value{1})))), 0)
	if want := `interface {} "" 0 false 0 0 false false false`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestScanTypes(t *testing.T) {
	type own struct{}
	for _, want := range []reflect.Type{nil, reflect.TypeFor[sql.Null[uint64]](), reflect.TypeFor[own]()} {
		if got := replay(decode(t, encode(t, typedRows{ready([]driver.Value{1}), want}))).ColumnTypeScanType(0); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	data := encode(t, typedRows{ready([]driver.Value{1}), reflect.TypeFor[own]()})
	if _, err := Decode(bytes.Replace(data, []byte("own"), []byte("new"), 1)); !errors.Is(err, errScanType) {
		t.Errorf("a type from another program: %v", err)
	}
	{
		type own int
		if _, err := record(new(Recorder), typedRows{ready([]driver.Value{1}), reflect.TypeFor[own]()}, 1000); !errors.Is(err, ErrType) {
			t.Errorf("another type of the same name: %v", err)
		}
	}
}

func TestRegistryIsBounded(t *testing.T) {
	var recent, lasting registry[int, int]
	for i := 1; i <= 3*registrySize; i++ {
		recent.put(i, i)
		lasting.claim(i, i)
	}
	if len(recent.entries) > registrySize || len(lasting.entries) > registrySize || lasting.claim(1, 2) != 1 {
		t.Errorf("sizes %d and %d", len(recent.entries), len(lasting.entries))
	}
}

func TestCallersMayKeepOrOverwriteWhatTheyGet(t *testing.T) {
	source := [][]driver.Value{{[]byte("ab"), []byte("cd")}, {[]byte(nil), []byte{}}, {"text", bytes.Repeat([]byte("e"), 3*lendingChunk)}, {[]byte("f"), nil}}
	result := decode(t, encode(t, ready(source...)))
	var rows Rows
	for range 2 {
		rows.Reset(result)
		if rows.Columns()[0] != "c0" {
			t.Fatal("the names changed")
		}
		clear(rows.Columns())
		var kept [][]driver.Value
		for row := make([]driver.Value, 2); rows.Next(row) == nil; {
			kept = append(kept, slices.Clone(row))
		}
		_ = append(kept[0][0].([]byte), "spill"...)
		if !reflect.DeepEqual(kept, source) {
			t.Fatalf("got %.20q", kept)
		}
		for _, value := range slices.Concat(kept...) {
			b, _ := value.([]byte)
			clear(b)
		}
		if rows.Close() != nil || rows.result != nil || !errors.Is(rows.Next(nil), io.EOF) {
			t.Fatal("Close kept the result")
		}
	}
}

func TestAllocations(t *testing.T) {
	source := items(100)
	var r Recorder
	header, allowance := ready(source...), NewAllowance(1<<20)
	if n := testing.AllocsPerRun(10, func() {
		r.Start(header, 1<<20, allowance)
		for _, row := range source {
			r.Add(row)
		}
		r.Bytes()
	}); n != 0 {
		t.Errorf("recording allocates %v times", n)
	}
	result, rows, row := decode(t, r.Bytes()), new(Rows), make([]driver.Value, 6)
	if n := testing.AllocsPerRun(10, func() {
		rows.Reset(result)
		for len(rows.Columns()) > 0 && rows.Next(row) == nil {
			continue
		}
	}); n != 1 {
		t.Errorf("a replay allocates %v times, want once for the names", n)
	}
}

func TestSizeIsNearTheHeap(t *testing.T) {
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	for name, rows := range map[string][][]driver.Value{
		"one row": items(1), "many rows": items(500), "every type": {everyType()},
		"blobs": {{make([]byte, 700), make([]byte, 5000), make([]byte, 33000)}},
	} {
		data, results := encode(t, ready(rows...)), make([]*Result, 200)
		before := heap()
		for i := range results {
			results[i] = decode(t, data)
		}
		each := (heap() - before) / float64(len(results))
		if ratio := float64(results[0].Size()) / each; ratio < 0.85 || ratio > 1.2 {
			t.Errorf("%s: Size is %d, the heap %.0f", name, results[0].Size(), each)
		}
	}
}

func TestDamageIsRefused(t *testing.T) {
	data := encode(t, ready(everyType(), everyType()))
	for n := range data {
		if _, err := Decode(data[:n]); err == nil {
			t.Fatalf("decoded the first %d of %d bytes", n, len(data))
		}
	}
	if _, err := Decode(append(data, 0)); err == nil {
		t.Error("decoded with a byte too many")
	}
}

func bytesAllocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(f, ready(everyType())))
	f.Add(encode(f, ready(items(3)...)))
	f.Add(encode(f, ready([]driver.Value{time.Unix(0, 0)}, []driver.Value{time.Unix(0, 0).In(location(f, "Asia/Tokyo"))})))
	f.Add([]byte{version, 0xff, 0xff, 0xff, 0x7f, markEnd, 0, 0, 0, 0})
	f.Add([]byte{version, 0, markEnd, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		var result *Result
		var err error
		if n := bytesAllocated(func() { result, err = Decode(data) }); n > uint64(100*len(data)+1<<20) {
			t.Fatalf("%d bytes cost %d", len(data), n)
		}
		if err != nil {
			return
		}
		once := encode(t, replay(result))
		if twice := encode(t, replay(decode(t, once))); !bytes.Equal(once, twice) {
			t.Fatalf("%q became %q", once, twice)
		}
	})
}

func BenchmarkRows(b *testing.B) {
	source := ready(items(100)...)
	data, row := encode(b, new(*source)), make([]driver.Value, 6)
	result := decode(b, data)
	drain := func(rows driver.Rows) {
		for rows.Next(row) == nil {
			continue
		}
	}
	var (
		floor    readyRows
		rows     Rows
		recorder Recorder
	)
	for _, c := range []struct {
		name string
		run  func()
	}{
		{"floor", func() { floor = *source; drain(&floor) }},
		{"replay", func() { rows.Reset(result); drain(&rows) }},
		{"record", func() { floor = *source; _, _ = record(&recorder, &floor, 1<<20) }},
		{"decode", func() { _, _ = Decode(data) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				c.run()
			}
		})
	}
}
