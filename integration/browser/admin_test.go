package browser

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/freshsql/freshsql/internal/testdb"
)

// A step is one thing that an operator does, on the page of a site that has done its work.
type step struct {
	name string
	run  func(b tab, s *site)
}

// runSteps gives each step a newly loaded page.
func runSteps(b tab, s *site, steps ...step) {
	t := b.T
	for _, step := range steps {
		t.Run(step.name, func(t *testing.T) {
			b.T, s.T = t, t
			b.do(chromedp.EmulateViewport(1200, 900), chromedp.Navigate(s.url), chromedp.MouseEvent(chromedp.MouseMoved, 1, 1))
			step.run(b, s)
		})
	}
	s.T = t
}

func TestLargeApplication(t *testing.T) {
	t.Parallel()
	b, target := openTab(t), testdb.SQLite(t)
	createTables(t, target)
	s := openSite(t, target, "cache_max_result=4KiB")
	b.do(chromedp.Navigate(s.url))
	b.require(`$$(".empty").length == 5 && getComputedStyle($("main")).display == "grid"`) // the policy allows the style
	s.work()
	b.shows("#statement-count", "500 listed") // the open page finds these by itself

	runSteps(b, s,
		step{"sort and filter", sortAndFilter}, step{"tables stay put", tablesStayPut}, step{"statements stay put", statementsStayPut},
		step{"the write is named", writeIsNamed}, step{"long statements", longStatements}, step{"chart and totals", chartAgrees},
		step{"nothing freezes", nothingFreezes}, step{"application down", applicationDown}, step{"typed names", typedNames},
		step{"purge all", purgeAllAsksFirst}, step{"markup on a phone", markupOnAPhone}, step{"two rates", twoRates},
	)
}

func sortAndFilter(b tab, s *site) {
	const rows = `$$("#statement-rows > li")`
	b.require(rows + `.length == 500 && ` + rows + `.slice(0, 101).filter(row => row.textContent.includes("random()")).length == 100`)
	b.enter(`[name="sort"]`, "hits")
	b.until(rows + `.slice(400).every(row => row.textContent.includes("random()"))`)
	b.enter(`[name="show"]`, "bypassed")
	b.shows("#statement-count", "100 of 500")
	b.do(chromedp.SendKeys(chromedp.CSS(`[name="find"]`), "T15 unstable"))
	b.until(rows + `.length == 5`)
	b.enter(`[name="find_table"]`, "t19")
	b.until(`$$("#table-rows > li").length == 10`)
	s.write(195)
	b.enter(`[name="sort_tables"]`, "drops")
	b.shows("#table-rows > li", "t195")
	b.do(chromedp.Reload())
	b.require(rows + `.length == 5 && $('[name="find"]').value == "T15 unstable" && $('[name="sort"]').value == "hits"`)
}

// layout is where each card is, and each of the first rows of the list under the pointer.
const layout = `$$("section, .rows:hover > li:nth-child(-n+200)").map(e => [e.dataset.key ?? e.id, e.getBoundingClientRect().top]).join(" ")`

func tablesStayPut(b tab, s *site) {
	s.requireDropped([]int{149, 150, 151})
	x, y := b.point(purgeButton(150))
	before := eval[string](b, layout)
	s.write(0) // it sorts before all the others
	s.read("select current_time from t000")
	b.refresh()
	b.shows("#tables", ".t000", "order held")
	if after := eval[string](b, layout); after != before {
		b.Fatalf("the page moved from\n%s\nto\n%s", before, after)
	}
	b.do(chromedp.MouseClickXY(x, y))
	b.shows("#notice", ".t150.")
	b.require(fmt.Sprintf(`document.elementFromPoint(%f, %f) == $(%q)`, x, y, purgeButton(150)))
	s.requireDropped([]int{149, 150, 151}, 150)
	b.do(chromedp.Reload())
	s.requireDropped([]int{150})
}

func statementsStayPut(b tab, s *site) {
	b.enter(`[name="sort"]`, "misses")
	b.until(`/unstable|clock/.test(text("#statement-rows > li:last-child"))`) // bypasses are no misses
	b.point("#statement-rows > li:nth-child(2)")
	before := eval[string](b, layout)
	for range 20 {
		s.write(77)
		s.read(ofTenant(77))
	}
	b.refresh()
	b.shows("#statements", "order held")
	if after := eval[string](b, layout); after != before {
		b.Fatalf("the page moved from\n%s\nto\n%s", before, after)
	}
	b.require(`$("#statement-rows").scrollTop = 0, true`)
	b.point("h1")
	b.refresh()
	b.shows("#statement-rows > li", "t077")
}

func writeIsNamed(b tab, s *site) {
	s.write(60)
	s.read(ofTenant(60))
	s.Exec(s.Out, "update t001 set v = 5")
	s.read(ofTenant(60))
	b.enter(`[name="find"]`, "t060 tenant")
	b.shows("#statement-count", "1 of ")
	b.click("#statement-rows summary")
	b.shows("#statement-rows .more", "by row of main.t060, by update t060 set v = v + ? where id = ?", "Add tenant to the write's WHERE",
		"with everything, by a write that the database watch reported", "Install triggers on main.t060")
}

func longStatements(b tab, s *site) {
	for _, end := range []string{"tenant = 7", "id = 1"} {
		s.read("select " + strings.Repeat("v as a_long_name, ", 100) + "v from t001 where " + end)
	}
	b.enter(`[name="find"]`, "a_long_name")
	b.shows("#statement-count", "2 of ")
	b.require(`$$("#statement-rows summary > code").every(code => /(tenant|id) = \?$/.test(code.innerText) && code.scrollWidth <= code.clientWidth)`)
}

// chartAgrees has two reads that prove to be bypasses only once their rows are read.
func chartAgrees(b tab, s *site) {
	s.read("select zeroblob(10000) from t001")
	rows, err := s.App.Query("select id from t001")
	s.Check(err)
	s.Check(rows.Close())
	b.refresh()
	b.shows("#reasons", "too_large", "unfinished")
	for _, kind := range []string{"misses", "bypasses"} {
		b.require(fmt.Sprintf(`$$("#history title").reduce((n, title) => n + +title.textContent.replaceAll(",", "").match(/%s (\d+)/)[1], 0) ==
			text("#%[1]s strong").replaceAll(",", "")`, kind))
	}
}

func nothingFreezes(b tab, s *site) {
	x, y := b.point("#bypasses h2")
	b.do(chromedp.MouseClickXY(x-70, y, chromedp.ClickCount(2)))
	b.require(`getSelection().toString().trim() == "Bypasses"`)
	s.read("select random() from t002")
	b.refresh()
	b.shows("#bypasses strong", fmt.Sprint(s.Cache.Stats().Bypasses))
	b.require(`getSelection().toString().trim() == "Bypasses"`)

	b.require(fmt.Sprintf(`$(%q).focus({focusVisible: true}), true`, purgeButton(30)))
	s.write(30)
	b.refresh()
	b.shows(`#tables [data-key$=".t030"]`, "write 2")
	b.require(fmt.Sprintf(`document.activeElement == $(%q)`, purgeButton(30)))
}

func applicationDown(b tab, s *site) {
	b.point("#watches")
	b.require(`scrollY > 0 && /\bok\b.*answered/s.test(text("#watches"))`)
	s.down.Store(true)
	defer s.down.Store(false)
	b.refresh()
	b.shows("#stalled", "Not updating since", "does not answer")
	b.require(`(r => document.elementFromPoint(r.x + 9, r.y + 9))($("#stalled").getBoundingClientRect()) == $("#stalled")`)
	b.require(`!/\bok\b|answered|just now/.test(text("#watches"))`)
	b.purge("t001", "may not have happened")
	b.require(`$("#name").value == "t001"`)
	s.down.Store(false)
	b.refresh()
	b.until(`$("#stalled").hidden && text("#watches").includes("answered")`)
}

func typedNames(b tab, s *site) {
	some := []int{1, 2, 3}
	for _, i := range some {
		s.Warm(ofTenant(i))
	}
	for _, blank := range []string{"", "  "} {
		b.purge(blank, "Nothing was purged.", "The name is empty")
		b.require(`!/JSON|all=true/.test(text("#notice"))`)
	}
	b.purge("sails", "Nothing was purged.", `"sails" does not exist`)
	b.require(`$("#name").value == "sails"`)
	s.requireDropped(some)
	b.purge("t001, sails, t003", "Purged t001, t003.", `"sails" does not exist`)
	b.require(`$("#name").value == "sails"`)
	s.requireDropped(some, 1, 3)
	b.purge("t002", "Purged t002.")
	b.require(`$("#name").value == ""`)
	s.requireDropped(some, 2)
}

func purgeAllAsksFirst(b tab, s *site) {
	s.Warm(ofTenant(1))
	x, y := b.point("#ask")
	b.do(chromedp.MouseClickXY(x, y), chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	b.shows("#confirm", "Purge every result?")
	b.click(`#confirm [type="button"]`)
	b.require(`!$("#confirm").matches(":popover-open") && text("#memory").includes("×")`)
	s.requireDropped([]int{1})
	b.purgeAll()
	b.require(`$$("#memory li").slice(0, 3).every(li => /^[a-z ]+\s0 B$/i.test(li.innerText))`)
	s.requireDropped([]int{1}, 1)
	b.enter(`[name="find"]`, "t001 tenant purge")
	b.shows("#statement-count", "1 of ")
	b.require(`$("#statement-rows").textContent.includes("with everything, by a purge")`)
}

func markupOnAPhone(b tab, s *site) {
	const markup = `<img src=x onerror=alert(1)></code><script>alert(2)</script>`
	const query = `select v from "` + markup + `" where v <> 'hunter2'`
	s.Exec(s.App, `create table "`+markup+`" (v text)`)
	s.Warm(query)
	s.Exec(s.App, `insert into "`+markup+`" values ('hunter2')`)
	s.Refills(query)
	b.do(chromedp.EmulateViewport(360, 740))
	b.refresh()
	b.shows("#tables", markup)
	b.press(`button[aria-label*="onerror"]`, markup)
	s.Miss(query)
	b.shows("#statements", `insert into "`+markup)
	b.require(`document.images.length == 0 && document.scripts.length == 1 && !document.documentElement.outerHTML.includes("hunter2")`)
	b.require(`[document.documentElement, ...$$(".rows")].every(e => e.scrollWidth <= e.clientWidth)`)
}

// twoRates waits for the last hit to be ten seconds old.
func twoRates(b tab, s *site) {
	s.Until("no hit is recent", func() bool {
		s.read("select random() from t002")
		return eval[bool](b, `text("#current strong") == "0%"`)
	})
	b.shows("#current", "Hit rate now", "in 10 s")
	b.require(`text("#overall").includes("since start") && parseFloat(text("#overall strong")) > 0`)
}

func TestTwoServersWithRedis(t *testing.T) {
	t.Parallel()
	b := openTab(t)
	database := testdb.StartPostgres(t)
	target := database.NewDatabase(t, "pq")
	createTables(t, target)
	params := "cache_watch=self&cache_redis=" + url.QueryEscape(testdb.StartRedis(t, testdb.RedisOptions{}).URL()+"?timeout=5s")
	s, other := openSite(t, target, params), openSite(t, target, params)
	s.work()
	some := []int{1, 2, 3}

	runSteps(b, s, step{"sort and filter", sortAndFilter}, step{"tables stay put", tablesStayPut}, step{"typed names", typedNames},
		step{"the other server", func(b tab, s *site) {
			other.requireDropped(some)
			b.purge("t002", "Purged t002.")
			other.requireDropped(some, 2)
			s.write(3)
			other.requireDropped(some, 3)
			b.do(chromedp.Navigate(other.url))
			b.shows("#overall", "3 from Redis")
			b.shows("#watches", "redis")
			b.shows("#statements", "all of public.t002, by a purge on another server", "all of public.t003, by a write on another server", "Install triggers on public.t003")
			b.purgeAll()
			s.requireDropped([]int{1}, 1)
			if held := s.Cache.Stats().Entries; held != 1 {
				b.Errorf("%d results are held after the other's purge", held)
			}
		}},
		step{"database down", func(b tab, s *site) {
			s.Check(database.Stop())
			b.purge("t005", "Purged t005.")
			b.require(`text("#memory").includes("× 1")`)
			for _, cause := range []string{"catalog could not be read", "refused"} {
				b.purge("t005, sails", "Purged every result, since the database could not be asked about sails.", cause)
				b.require(`$("#name").value == "sails" && !text("#memory").includes("×")`)
				s.App.SetMaxIdleConns(0) // the pool then has no dead connection to lend
			}
		}},
	)
}
