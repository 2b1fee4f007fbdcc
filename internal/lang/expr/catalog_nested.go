package expr

import "github.com/weir/weir/internal/data/vec"

func jsonFunctions() []declaration {
	return []declaration{
		declare("json_extract(json, path)", extracting(vec.JSON, jsonItself), "The value as `json`; null if it is missing. Also `json -> path`.", "json_extract_path"),
		declare("json_extract_string(json, path)", extracting(vec.String, jsonAsWritten), "The value as text; null if it is missing or `null`"),
		declare("json_extract_path_text(json, path)", extracting(vec.String, jsonAsText), "The same, but with the shortest numbers and escapes inside an object or array. Also `json ->> path`."),
		declare("json_value(json, path)", extracting(vec.String, jsonScalar), "The JSON of a value that is no object, array or `null`"),
		declare("json_type(json[, path])", extracting(vec.String, jsonType), "`OBJECT`, `ARRAY`, `VARCHAR`, `UBIGINT`, `BIGINT`, `DOUBLE`, `BOOLEAN` or `NULL`"),
		declare("json_exists(json, path)", inspecting(vec.Bool, jsonExists), "Whether there is such a value"),
		declare("json_keys(json[, path])", inspecting(vec.List(vec.String), jsonKeys), "An object's keys; none for another value"),
		declare("json_array_length(json[, path])", inspecting(vec.Int, jsonArrayLength), "The number of an array's elements; 0 for another value"),
		declare("json_contains(json, part)", ofTwoDocuments(vec.Bool, jsonContains), "Whether some value in it equals the JSON `part`, or has all of its members or elements"),
		declare("json_merge_patch(json, patch)", ofTwoDocuments(vec.JSON, jsonMergePatch), "With the patch's members in place of its own. A member that is `null` there is removed."),
		declare("json_valid(text)", fixed(map1(vec.Bool, isJSON), vec.String), "Whether the text is JSON"),
		declare("json(text)", extracting(vec.JSON, jsonItself), "The text as `json`, without white space"),
		declare("to_json(x)", bindToJSON, "Any value as `json`. A text becomes a JSON string.", "json_quote", "array_to_json"),
		declare("json_object([key, value, …])", bindJSONObject, "An object of those members"),
		declare("json_array([x, …])", bindJSONArray, "An array of those elements"),
	}
}

func listFunctions() []declaration {
	all := []declaration{
		declare("list_value([x, …])", bindList, "`[x, …]`", "list_pack"),
		declare("list_extract(list, n)", bindElement, "`list[n]`: element `n`, from the end if negative; null if there is none. Of a text, a character.", "list_element", "array_extract"),
		declare("list_slice(list, first, last)", bindSlice, "`list[first:last]`, with both ends. It slices text too.", "array_slice"),
		declare("list_contains(list, x)", bindListContains, "Whether an element equals `x`. Also `x in list`.", "array_contains", "list_has", "array_has"),
		declare("list_position(list, x)", bindListPosition, "Where `x` first is, or null. It finds a null too.", "list_indexof", "array_position", "array_indexof"),
		declare("list_has_any(list, other)", overlapping(false), "Whether they share an element", "array_has_any"),
		declare("list_has_all(list, other)", overlapping(true), "Whether `list` has every element of `other` that is not null", "array_has_all"),
		declare("list_intersect(list, other)", bindListIntersect, "The different elements that both have", "array_intersect"),
		declare("list_distinct(list)", picking(distinctItems), "The different elements that are not null", "array_distinct"),
		declare("list_unique(list)", bindListUnique, "How many those are", "array_unique"),
		declare("list_concat(list, …)", bindListConcat, "All their elements. A null counts as empty, unlike in `list || other`.", "list_cat", "array_concat", "array_cat"),
		declare("list_append(list, x)", adding(0, true), "With `x` at the end", "array_append", "array_push_back"),
		declare("list_prepend(x, list)", adding(1, false), "With `x` at the start", "array_prepend"),
		declare("array_push_front(list, x)", adding(0, false), "Likewise"),
		declare("array_pop_back(list)", slicing(1, -2), "Without the last element"),
		declare("array_pop_front(list)", slicing(2, -1), "Without the first"),
		declare("list_reverse(list)", picking(reversedItems), "Backwards", "array_reverse"),
		declare("list_sort(list[, order[, nulls]])", bindListSort, "Sorted `'asc'` or `'desc'`, with `'nulls last'` or `'nulls first'`", "array_sort"),
		declare("list_reverse_sort(list[, nulls])", bindListReverseSort, "Sorted from the greatest", "array_reverse_sort"),
		declare("list_transform(list, lambda)", bindListTransform, "The lambda's value for each element", "array_transform", "list_apply", "array_apply", "apply"),
		declare("list_filter(list, lambda)", bindListFilter, "The elements for which it is true", "array_filter", "filter"),
		declare("list_inner_product(list, other)", ofVectors(dotProduct), "Of two lists of numbers, of one length and without nulls", "list_dot_product"),
		declare("list_distance(list, other)", ofVectors(euclideanDistance), "Their Euclidean distance"),
		declare("list_cosine_similarity(list, other)", ofVectors(cosineSimilarity), "The cosine of their angle"),
		declare("list_cosine_distance(list, other)", ofVectors(cosineDistance), "1 less that"),
		declare("range(start[, stop[, step]])", series(false), "The ints or times from `start` up to `stop`, without it. One argument is `stop`, from 0."),
		declare("generate_series(start[, stop[, step]])", series(true), "The same, with `stop`"),
		declare("string_split(text, separator)", fixed(splitting(), vec.String, vec.String),
			"The parts, empty ones too. `''` splits into characters, and a null separator not at all.", "split", "str_split", "string_to_array"),
		declare("array_to_string(list, separator)", bindArrayToString, "The elements that are not null, joined as text; null if there are only nulls"),
	}
	for _, a := range listAggregates() {
		all = append(all, declare("list_"+a.name+"(list)", ofList(a.bind), a.result))
	}
	return append(all, declare("list_aggregate(list, name)", bindListAggregate, "One of those by its name, such as `'sum'`", "list_aggr", "array_aggregate", "array_aggr", "aggregate"))
}
