-- Twenty statements for Chinook or the generated music store; most are reads.
select * from Genre order by GenreId;
select count(*) from Track;
select g.Name, sum(l.UnitPrice * l.Quantity) as revenue
  from InvoiceLine l
  join Track t on t.TrackId = l.TrackId
  join Genre g on g.GenreId = t.GenreId
 group by g.Name order by revenue desc;
select BillingCountry, sum(Total) from Invoice group by BillingCountry order by 1;
select Title from Album where ArtistId in (select ArtistId from Artist where Name like 'A%');
with spent as (select CustomerId, sum(Total) as total from Invoice group by CustomerId)
select c.LastName, s.total from spent s join Customer c on c.CustomerId = s.CustomerId;
select InvoiceDate, rank() over (order by Total desc) from Invoice order by InvoiceId limit 10;
select Name from Artist where Name = 'Guns N'' Roses; Antônio -- live'; -- not the end
select City from Customer union select City from Employee;

select count(*) from Invoice where current_time is not null;
/* freshsql:max_age=1m */ select count(*) from Invoice where current_time is not null;
/* freshsql:bypass */ select Name from Playlist;
select 1;
select random(), Name from MediaType;
select Name from Track where TrackId = ?;

update Track set UnitPrice = 0;
drop table PlaylistTrack;
select * from Tracks;
select Nmae from Track;
select max(Milliseconds) from Track
