-- Revenue by country
select billing_country, count(*), sum(total) from invoice group by billing_country order by 1;

-- Best customers
select c.first_name || ' ' || c.last_name as customer, sum(i.total) as spent
from customer c join invoice i using (customer_id)
group by c.customer_id order by spent desc, c.customer_id limit 10;

-- Revenue by genre
select g.name, sum(l.unit_price * l.quantity) as revenue
from invoice_line l join track t on t.track_id = l.track_id join genre g on g.genre_id = t.genre_id
group by g.name order by 1;

-- Best-selling artists
select ar.name, sum(l.quantity) as sold
from artist ar, album al, track t, invoice_line l
where al.artist_id = ar.artist_id and t.album_id = al.album_id and l.track_id = t.track_id
group by ar.name order by sold desc, ar.name limit 20;

-- Sales by representative
select e.last_name, e.hire_date, count(distinct c.customer_id), coalesce(sum(i.total), 0)
from employee e left join customer c on c.support_rep_id = e.employee_id left join invoice i on i.customer_id = c.customer_id
group by e.employee_id order by e.employee_id;

-- Chain of command
with recursive chain(id, path, depth) as (
  select employee_id, cast(last_name as text), 0 from employee where reports_to is null
  union all
  select e.employee_id, chain.path || ' > ' || e.last_name, depth + 1 from employee e join chain on e.reports_to = chain.id
) select * from chain order by id;

-- Running total
select invoice_id, invoice_date, sum(total) over (order by invoice_date, invoice_id) from invoice order by invoice_id;

-- Monthly change
with monthly as (select substr(cast(invoice_date as text), 1, 7) as period, sum(total) as revenue from invoice group by 1)
select period, revenue, revenue - lag(revenue) over (order by period) as growth from monthly order by period;

-- Longest tracks of each genre
select * from (
  select genre_id, name, milliseconds, row_number() over (partition by genre_id order by milliseconds desc, track_id) as place from track
) ranked where place <= 3 order by genre_id, place;

-- Customers above the average
select customer_id, sum(total) from invoice group by customer_id
having sum(total) > (select avg(spent) from (select sum(total) as spent from invoice group by customer_id) s) order by 1;

-- Artists without an album
select name from artist a where not exists (select 1 from album where album.artist_id = a.artist_id) order by artist_id;

-- Playlist lengths
select p.name, count(t.track_id), sum(t.milliseconds) / 60000 as minutes
from playlist p left join playlist_track pt using (playlist_id) left join track t on t.track_id = pt.track_id
group by p.playlist_id order by p.playlist_id;

-- Share of each media type
select m.name, round(100.0 * sum(l.quantity) / sum(sum(l.quantity)) over (), 2) as percent
from media_type m join track t using (media_type_id) join invoice_line l using (track_id) group by m.name order by 1;

-- Favourite genre of each country
with sold as (
  select i.billing_country as country, t.genre_id, sum(l.quantity) as units
  from invoice i join invoice_line l using (invoice_id) join track t using (track_id) group by 1, 2
), ranked as (select sold.*, dense_rank() over (partition by country order by units desc) as place from sold)
select country, g.name, units from ranked join genre g using (genre_id) where place = 1 order by 1, 2;

-- Spending quartiles
select customer_id, sum(total), ntile(4) over (order by sum(total), customer_id) from invoice group by customer_id order by 1;

-- Invoices that differ from their lines
select i.invoice_id, i.total, (select sum(unit_price * quantity) from invoice_line l where l.invoice_id = i.invoice_id) as billed
from invoice i where i.invoice_id <= 40 order by 1;

-- Tracks by length
select case when milliseconds < 180000 then 'short' when milliseconds < 360000 then 'medium' else 'long' end as kind,
  count(*), count(*) filter (where composer is null) as anonymous, max(milliseconds)
from track group by 1 order by 1;

-- Everybody in Canada
select 'customer' as kind, last_name, city from customer where country = 'Canada'
union all select 'employee', last_name, city from employee where country = 'Canada' order by 1, 2;

-- Listed and never sold
select count(*), sum(milliseconds) from track
where track_id in (select track_id from playlist_track except select track_id from invoice_line);

-- Moving average of each customer
select customer_id, invoice_id, first_value(invoice_date) over recent, round(avg(total) over recent, 2)
from invoice where customer_id in (select customer_id from customer where company is not null)
window recent as (partition by customer_id order by invoice_id rows between 2 preceding and current row) order by 1, 2;
