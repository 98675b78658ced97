package main

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"
)

const day = 24 * time.Hour

// A report's query may have {from} and {to}, for the ends of the last 90 days.
type report struct{ title, query string }

var byRegion = report{"Revenue by region", `
	select r.name as region, count(*) as sales, sum(s.quantity * p.price) as revenue
	from sale s join region r on r.id = s.region_id join product p on p.id = s.product_id
	group by r.name order by r.name`}

var reports = []report{
	byRegion,
	{"Running total by month", `
		select s.month, sum(sum(s.quantity * p.price)) over (order by s.month) as revenue
		from sale s join product p on p.id = s.product_id
		group by s.month order by s.month`},
	{"Best products by category", `
		with sold as (select product_id, sum(quantity) as units from sale group by product_id),
		ranked as (
			select p.category, p.id, units, row_number() over (partition by p.category order by units desc, p.id) as place
			from sold join product p on p.id = sold.product_id)
		select category, id as product, units from ranked where place <= 3 order by category, place`},
	{"Top customers", `
		select s.customer_id as customer, sum(s.quantity * p.price) as spent
		from sale s join product p on p.id = s.product_id
		group by s.customer_id order by spent desc, customer limit 10`},
	{"Last 90 days, a moving window", `
		select r.name as region, sum(s.quantity * p.price) as revenue
		from sale s join region r on r.id = s.region_id join product p on p.id = s.product_id
		where s.sold between {from} and {to} group by r.name order by r.name`},
}

// A result is a report's rows, after one of column names, and the time they took.
type result struct {
	table [][]string
	took  time.Duration
}

func (r report) run(ctx context.Context, db *sql.DB) (result, error) {
	// As in a dashboard tool, each refresh sends other literals.
	start := time.Now()
	window := strings.NewReplacer("{from}", fmt.Sprint(start.Add(-90*day).UnixMicro()), "{to}", fmt.Sprint(start.UnixMicro()))
	table, err := readTable(ctx, db, window.Replace(r.query))
	if err != nil {
		return result{}, fmt.Errorf("%s: %w", r.title, err)
	}
	return result{table, time.Since(start)}, nil
}

func readTable(ctx context.Context, db *sql.DB, query string, args ...any) ([][]string, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	table, into := [][]string{names}, make([]any, len(names))
	for rows.Next() {
		row := make([]string, len(names))
		for i := range row {
			into[i] = &row[i]
		}
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		table = append(table, row)
	}
	return table, rows.Err()
}
