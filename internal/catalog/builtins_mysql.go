package catalog

// MySQL's catalog does not list its built-ins, so these cover MySQL and MariaDB.
const mysqlPure = `bigint datetime enum mediumint tinyint varbinary blob text fixed regexp rlike nvarchar tinytext
	float4 float8 int1 int2 int3 int4 int8 number varchar2 raw vector distinctrow minus sql_big_result
	sql_buffer_result sql_cache sql_small_result high_priority
	decode_histogram format_pico_time json_array_intersect json_key_value json_object_filter_keys json_object_to_array
	json_storage_size months_between old_password rownum to_number trunc vec_distance vec_distance_cosine
	vec_distance_euclidean vec_fromtext vec_totext
	add_months adddate addtime aes_decrypt aes_encrypt any_value ascii bin bin_to_uuid bit_and bit_count bit_length
	bit_or bit_xor charset chr coercibility collation compress conv convert convert_tz cot crc32 crc32c current_role
	current_user database date date_add date_format date_sub datediff day dayname dayofmonth dayofweek dayofyear
	degrees elt export_set extractvalue field find_in_set format format_bytes from_base64 from_days from_unixtime
	get_format group_concat hex hour ifnull inet6_aton inet6_ntoa inet_aton inet_ntoa insert instr is_ipv4
	is_ipv4_compat is_ipv4_mapped is_ipv6 is_uuid isnull json_array json_array_append json_array_insert json_arrayagg
	json_compact json_contains json_contains_path json_depth json_detailed json_equals json_exists json_extract
	json_insert json_keys json_length json_loose json_merge json_merge_patch json_merge_preserve json_normalize
	json_object json_objectagg json_overlaps json_pretty json_query json_quote json_remove json_replace
	json_schema_valid json_search json_set json_table json_type json_unquote json_valid json_value last_day lcase
	lengthb locate log2 make_set makedate maketime md5 median microsecond mid minute month monthname name_const
	natural_sort_key nvl nvl2 oct ord period_add period_diff pi pow quarter quote radians regexp_instr regexp_like
	regexp_replace regexp_substr repeat reverse schema sec_to_time sformat sha sha1 sha2 soundex space std
	str_to_date strcmp subdate substring_index subtime time_format time_to_sec timediff timestampadd
	timestampdiff to_base64 to_char to_days to_seconds truncate ucase uncompress uncompressed_length unhex
	unix_timestamp updatexml uuid_to_bin week weekday weekofyear weight_string year yearweek
	concat_operator_oracle decode decode_oracle encode lpad_oracle ltrim_oracle password replace_oracle rpad_oracle
	rtrim_oracle substr_oracle trim_oracle
	column_add column_check column_create column_delete column_exists column_get column_json column_list
	etag from_vector gtid_subset gtid_subtract json_duality_object json_schema_validation_report json_storage_free kdf
	statement_digest statement_digest_text string_to_vector to_vector vector_dim vector_to_string
	sql_tsi_day sql_tsi_hour sql_tsi_minute sql_tsi_month sql_tsi_quarter sql_tsi_second sql_tsi_week sql_tsi_year
	middleint qualify unique varcharacter`

// MySQL prints these in the definition of a view that has WITH ROLLUP.
const mysqlRollup = `rollup_group_item rollup_sum_switcher`

// mariaDBSchemas qualify a built-in whose meaning depends on sql_mode, as in oracle_schema.concat.
var mariaDBSchemas = wordsOf(`mariadb_schema maxdb_schema oracle_schema`)

const mysqlSpatial = `point linestring polygon multipoint multilinestring multipolygon geometrycollection mbrcontains
	mbrintersects mbrwithin st_area st_asbinary st_asgeojson st_astext st_aswkb st_aswkt st_buffer st_centroid
	st_contains st_crosses st_difference st_disjoint st_distance st_distance_sphere st_envelope st_equals
	st_geometrytype st_geomfromgeojson st_geomfromtext st_geomfromwkb st_intersection st_intersects st_isvalid
	st_latitude st_length st_longitude st_overlaps st_pointfromtext st_srid st_touches st_union st_within st_x st_y
	mbrcoveredby mbrcovers mbrdisjoint mbrequal mbrequals mbroverlaps mbrtouches st_boundary st_collect st_convexhull
	st_dimension st_endpoint st_exteriorring st_geohash st_geometryfromtext st_geometryfromwkb st_geometryn
	st_interiorringn st_isclosed st_isempty st_isring st_issimple st_latfromgeohash st_linefromtext st_linefromwkb
	st_linestringfromtext st_longfromgeohash st_makeenvelope st_mlinefromtext st_mpointfromtext st_mpolyfromtext
	st_numgeometries st_numinteriorrings st_numpoints st_pointfromgeohash st_pointfromwkb st_pointn st_pointonsurface
	st_polyfromtext st_polyfromwkb st_polygonfromtext st_relate st_simplify st_startpoint st_symdifference st_transform
	area asbinary astext aswkb aswkt centroid contains envelope geomfromtext geomfromwkb glength intersects
	pointfromtext polyfromtext polygonfromtext within
	geomcollection st_buffer_strategy st_frechetdistance st_geomcollfromtext st_geomcollfromtxt st_geomcollfromwkb
	st_geometrycollectionfromtext st_geometrycollectionfromwkb st_hausdorffdistance st_lineinterpolatepoint
	st_lineinterpolatepoints st_linestringfromwkb st_mlinefromwkb st_mpointfromwkb st_mpolyfromwkb
	st_multilinestringfromtext st_multilinestringfromwkb st_multipointfromtext st_multipointfromwkb
	st_multipolygonfromtext st_multipolygonfromwkb st_numinteriorring st_pointatdistance st_polygonfromwkb st_swapxy
	st_validate
	boundary buffer convexhull crosses dimension disjoint endpoint equals exteriorring geomcollfromtext geomcollfromwkb
	geometrycollectionfromtext geometrycollectionfromwkb geometryfromtext geometryfromwkb geometryn geometrytype
	interiorringn isclosed isempty isring issimple linefromtext linefromwkb linestringfromtext linestringfromwkb
	mlinefromtext mlinefromwkb mpointfromtext mpointfromwkb mpolyfromtext mpolyfromwkb multilinestringfromtext
	multilinestringfromwkb multipointfromtext multipointfromwkb multipolygonfromtext multipolygonfromwkb numgeometries
	numinteriorrings numpoints pointfromwkb pointn pointonsurface polyfromwkb polygonfromwkb srid startpoint touches x y`

const mysqlClocks = `now curdate curtime sysdate`

// user() and its synonyms include the client's host, which the identity leaves out.
const mysqlUnstable = `user session_user system_user
	rand random_bytes uuid uuid_short sys_guid encrypt sleep benchmark connection_id found_rows
	row_count last_insert_id get_lock release_lock release_all_locks is_free_lock is_used_lock load_file version
	master_pos_wait master_gtid_wait source_pos_wait wait_for_executed_gtid_set nextval lastval setval
	binlog_gtid_pos des_decrypt des_encrypt wsrep_last_seen_gtid wsrep_last_written_gtid wsrep_sync_wait_upto_gtid
	icu_version mysql_query_attribute_string ps_current_thread_id ps_thread_id roles_graphml uuid_v4 uuid_v7
	validate_password_strength wait_until_sql_thread_after_gtids`
