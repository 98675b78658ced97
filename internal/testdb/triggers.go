package testdb

import _ "embed"

// TriggersFormat1 installs the first release's triggers on PostgreSQL, on the tables t and u.
//
//go:embed triggers_format1.sql
var TriggersFormat1 string
