// Package recipes tests freshsql under the libraries that docs/guide.md lists.
package recipes
