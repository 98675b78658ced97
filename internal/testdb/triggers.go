package testdb

import (
	_ "embed"
	"regexp"
)

// TriggersFormat1 installs the first release's triggers on PostgreSQL, on the tables t and u.
//
//go:embed triggers_format1.sql
var TriggersFormat1 string

var (
	//go:embed triggers_format1_mariadb.sql
	mariaDBFormat1 string
	//go:embed triggers_format1_mysql.sql
	mysqlFormat1 string

	scriptStatement = regexp.MustCompile(`(?s)DELIMITER //\n(.*?)//\nDELIMITER ;\n|(.*?);\n`)
)

// MySQLTriggersFormat1 is TriggersFormat1 for the MySQL or MariaDB of the tests, as separate statements.
func MySQLTriggersFormat1() (statements []string) {
	script := mysqlFormat1
	if IsMariaDB() {
		script = mariaDBFormat1
	}
	for _, match := range scriptStatement.FindAllStringSubmatch(script, -1) {
		statements = append(statements, match[1]+match[2])
	}
	return statements
}
