package age

import (
	"database/sql/driver"
	"encoding"
	"reflect"
	"slices"
	"time"
)

// The functions here see only arguments that have a key, so none has a cycle.

// standardValue converts an argument as most drivers have already. pgx takes
// pointers, Valuers and collections as they are.
func standardValue(value driver.Value) (_ driver.Value, ok bool) {
	defer func() { ok = recover() == nil && ok }()
	if converted, err := driver.DefaultParameterConverter.ConvertValue(value); err == nil {
		return converted, true
	}
	if marshaler, is := value.(encoding.TextMarshaler); is {
		text, err := marshaler.MarshalText()
		return string(text), err == nil
	}
	return nil, false
}

func newestArgument(args []driver.NamedValue) (date time.Time) {
	for _, arg := range args {
		date = newer(date, newestWithin(reflect.ValueOf(arg.Value)))
	}
	return date
}

func newestWithin(v reflect.Value) (date time.Time) {
	if !v.IsValid() || !v.CanInterface() {
		return date
	}
	if value, ok := standardValue(v.Interface()); ok {
		return dateOf(value)
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return newestWithin(v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		for _, item := range v.Seq2() {
			date = newer(date, newestWithin(item))
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			date = newer(date, newestWithin(field))
		}
	}
	return date
}

// detachArguments returns a copy that a change to the original does not reach.
func detachArguments(args []driver.NamedValue) []driver.NamedValue {
	args = slices.Clone(args)
	for i := range args {
		value := &args[i].Value
		if standard, ok := standardValue(*value); ok {
			*value = standard
		}
		detach(reflect.ValueOf(value).Elem())
	}
	return args
}

// detach replaces whatever v refers to with a copy, as far as it is exported.
func detach(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				detach(field)
			}
		}
	case reflect.Array:
		detachItems(v)
	case reflect.Interface, reflect.Pointer, reflect.Slice, reflect.Map:
		if !v.IsNil() {
			v.Set(copyReferent(v))
		}
	}
}

func copyReferent(v reflect.Value) reflect.Value {
	switch v.Kind() {
	case reflect.Interface:
		return detached(v.Elem())
	case reflect.Pointer:
		return detached(v.Elem()).Addr()
	case reflect.Slice:
		items := reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v)
		detachItems(items)
		return items
	default:
		items := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, item := range v.Seq2() {
			items.SetMapIndex(key, detached(item))
		}
		return items
	}
}

func detachItems(v reflect.Value) {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		return
	}
	for i := range v.Len() {
		detach(v.Index(i))
	}
}

func detached(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	detach(c)
	return c
}
