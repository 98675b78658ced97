// Package otel tests freshsql/otel against the OpenTelemetry SDK, which the main
// module does not require.
package otel
