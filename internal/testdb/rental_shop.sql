-- A small film rental shop, with views, functions, triggers, partitions and cascading keys.
-- What tests refer to has the name that it has in Pagila, so that one test runs on both.
select setseed(0.25);
create function pg_temp.up_to(last int) returns int language sql as 'select 1 + floor(random() * last)::int';

create domain release_year as int check (value >= 1901);
create type audience as enum ('children', 'adults');

create table language (language_id int primary key, name text);
create table country (country_id int primary key, country text);
create table store (store_id int primary key, country_id int references country);
create table staff (staff_id int primary key, name text, store_id int references store);
create table actor (actor_id int primary key, name text, changed timestamptz);
create table category (category_id int primary key, name text);
create table film (film_id int primary key, title text, released release_year, audience audience,
  language_id int references language, words tsvector);
create table film_actor (actor_id int references actor on update cascade, film_id int references film on delete cascade);
create table film_category (film_id int references film on delete cascade, category_id int references category);
create table inventory (inventory_id int primary key, film_id int references film, store_id int references store);
create table rental (rental_id int primary key, inventory_id int references inventory, customer_id int,
  rental_date timestamptz, return_date timestamptz, changed timestamptz);
create table payment (rental_id int references rental, customer_id int, amount numeric(5, 2), paid timestamptz)
  partition by range (paid);
create table payment_p2022_01 partition of payment for values from ('2022-01-01') to ('2022-02-01');
create table payment_later partition of payment default;

create function note_change() returns trigger language plpgsql as $$ begin new.changed := now(); return new; end $$;
create trigger note_change before update on actor for each row execute function note_change();
create trigger note_change before update on rental for each row execute function note_change();
create trigger index_words before insert or update on film for each row
  execute function tsvector_update_trigger(words, 'pg_catalog.simple', title);

create function inventory_in_stock(item int) returns boolean language plpgsql as $$
declare
  lent int;
begin
  select count(*) into lent from rental where inventory_id = item and return_date is null;
  if lent > 0 then
    return false;
  end if;
  return true;
end $$;
create function film_in_stock(film int, store int) returns setof int language sql
  as 'select i.inventory_id from inventory i where (i.film_id, i.store_id) = ($1, $2) and inventory_in_stock(i.inventory_id)';
create function get_customer_balance(customer int, until timestamptz) returns numeric language plpgsql as $$
begin
  return 3 * (select count(*) from rental where customer_id = customer and rental_date < until)
    - (select coalesce(sum(amount), 0) from payment where customer_id = customer and paid < until);
end $$;
create function last_day(timestamptz) returns date language sql immutable
  as $$ select (date_trunc('month', $1) + interval '1 month -1 day')::date $$;
create function append_name(text, text) returns text language sql immutable as $$ select concat_ws(', ', $1, $2) $$;
create aggregate name_list(text) (sfunc = append_name, stype = text);

create view staff_list as
  select staff_id, name, country from staff join store using (store_id) join country using (country_id);
create view sales_by_store as
  select store_id, sum(amount) as total_sales from payment join rental using (rental_id) join inventory using (inventory_id) group by 1;
create view film_list as
  select f.title, c.name as category,
    (select name_list(a.name) from actor a join film_actor fa using (actor_id) where fa.film_id = f.film_id) as actors
  from film f left join film_category using (film_id) left join category c using (category_id);
create view best_store as
  with ranked as (select store_id, rank() over (order by total_sales desc) as place from sales_by_store)
  select * from ranked where place = 1 and exists (select from staff where staff.store_id = ranked.store_id);

insert into language values (1, 'Welsh'), (2, 'Tamil');
insert into country values (1, 'Chile'), (2, 'Kenya');
insert into store values (1, 1), (2, 2);
insert into staff select i, 'Clerk ' || i, 1 + i % 2 from generate_series(1, 4) i;
insert into actor select i, 'Actor ' || i from generate_series(1, 20) i;
insert into category select i, 'Category ' || i from generate_series(1, 5) i;
insert into film select i, 'Film ' || i, 1950 + pg_temp.up_to(70), 'adults', pg_temp.up_to(2) from generate_series(1, 30) i;
insert into film_actor select 1 + i % 20, pg_temp.up_to(30) from generate_series(1, 60) i;
insert into film_category select film_id, pg_temp.up_to(5) from film;
insert into inventory select i, 1 + i % 30, pg_temp.up_to(2) from generate_series(1, 50) i;
insert into rental select i, 1 + i % 50, 1 + i % 15, day, day + pg_temp.up_to(9) * interval '1 day'
  from generate_series(1, 200) i, lateral (select timestamptz '2022-01-01' + i * interval '7 hours') d (day);
insert into payment select rental_id, customer_id, pg_temp.up_to(900) / 100.0, return_date from rental;

create materialized view films_by_category as select category, count(*) from film_list group by 1;
