package expr

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr/distance"
	"github.com/weir/weir/internal/lang/expr/printf"
)

func textFunctions() []declaration {
	const text, integer = vec.String, vec.Int
	return []declaration{
		declare("lower(text)", fixed(changeCase(unicode.ToLower), text), "In lower case", "lcase"),
		declare("upper(text)", fixed(changeCase(upperRune), text), "In upper case", "ucase"),
		declare("length(text)", bindLength, "The number of characters, or of a list's elements", "len", "char_length", "character_length", "array_length"),
		declare("length_grapheme(text)", fixed(map1(integer, graphemeCount), text), "The same, with a letter and its accents, or a flag, as one"),
		declare("strlen(text)", ofBytes(fixed(map1(integer, func(s string) int64 { return int64(len(s)) }), text)), "The number of bytes", "octet_length"),
		declare("bit_length(text)", fixed(map1(integer, func(s string) int64 { return 8 * int64(len(s)) }), text), "The number of bits"),
		declare("trim(text[, characters])", trimmer(strings.Trim, strings.TrimFunc),
			"Without those characters at both ends: by default spaces, but not tabs or line breaks. Also `trim(both 'x' from text)`, with `leading` or `trailing` too."),
		declare("ltrim(text[, characters])", trimmer(strings.TrimLeft, strings.TrimLeftFunc), "The same on the left"),
		declare("rtrim(text[, characters])", trimmer(strings.TrimRight, strings.TrimRightFunc), "On the right"),
		declare("lpad(text, length, fill)", padder(true), "Filled on the left, or cut, to that length"),
		declare("rpad(text, length, fill)", padder(false), "Filled on the right"),
		declare("left(text, n)", fixed(map2(text, leftOf), text, integer), "The first `n` characters; all but the last, if `n` is negative"),
		declare("right(text, n)", fixed(map2(text, rightOf), text, integer), "The last `n`; all but the first, if `n` is negative"),
		declare("substring(text, start[, length])", fixed(operation{result: text, kernel: substrings}, text, integer, integer),
			"A negative `start` counts from the end; a negative `length` takes what comes before `start`. Also `substring(text from 2 for 3)`.", "substr"),
		declare("split_part(text, separator, n)", fixed(operation{result: text, kernel: splitParts}, text, text, integer), "Part `n`, from the end if negative; `''` if there is none"),
		declare("instr(text, part)", fixed(map2(integer, position), text, text), "Where `part` first starts, or 0. Also `position(part in text)`.", "strpos", "position"),
		declare("contains(text, part)", bindContains, "Whether a text has that part, or a list that element. Also `part in text`."),
		declare("starts_with(text, prefix)", textTest(strings.HasPrefix), "A bool", "prefix"),
		declare("ends_with(text, suffix)", textTest(strings.HasSuffix), "A bool", "suffix"),
		declare("replace(text, old, new)", fixed(operation{result: text, kernel: replace, fallible: true}, text, text, text), "Replaces every `old`"),
		declare("translate(text, from, to)", building(translate, text, text, text), "Replaces each character of `from` by that of `to`, or drops it if `to` is shorter"),
		declare("reverse(text)", building(reverse, text), "Backwards. Accents stay with their letters."),
		declare("repeat(text, n)", building(repeat, text, integer), "The text `n` times"),
		declare("strip_accents(text)", building(stripAccents, text), "`é` as `e`"),
		declare("nfc_normalize(text)", building(normalize, text), "In Unicode's normal form C"),
		declare("concat(x, …)", bindConcat, "Joins values of any type but lists, skipping nulls"),
		declare("concat_ws(separator, x, …)", bindConcatWithSeparator, "The same with a separator"),
		declare("format(template[, x, …])", filling(printf.Braces), "Fills fields such as `{}`, `{1}`, `{:.2f}`, `{:,}`, `{:05d}` and `{:>8}`"),
		declare("printf(template[, x, …])", filling(printf.Percents), "Fills fields such as `%s`, `%d`, `%.2f`, `%05d`, `%x` and `%-8s`"),
		declare("format_bytes(n)", building(byteSize(1024, "KiB", "MiB", "GiB", "TiB", "PiB"), integer), "Such as `1.4 KiB`", "formatreadablesize"),
		declare("formatreadabledecimalsize(n)", building(byteSize(1000, "kB", "MB", "GB", "TB", "PB"), integer), "Such as `1.5 kB`"),
		declare("ascii(text)", fixed(map1(integer, func(s string) int64 { return max(0, firstRune(s)) }), text), "The first character's code point, or 0"),
		declare("unicode(text)", fixed(map1(integer, firstRune), text), "The same, or -1", "ord"),
		declare("chr(n)", building(character, integer), "The character with that code point"),
		declare("levenshtein(a, b)", fixed(try2(integer, distance.Levenshtein), text, text), "The characters to insert, delete or replace to make `b` from `a`", "editdist3"),
		declare("damerau_levenshtein(a, b)", fixed(try2(integer, distance.DamerauLevenshtein), text, text), "The same, where swapping two neighbours counts as one"),
		declare("hamming(a, b)", fixed(try2(integer, distance.Hamming), text, text), "The places at which texts of one length differ", "mismatches"),
		declare("jaccard(a, b)", fixed(try2(vec.Float, distance.Jaccard), text, text), "The share of the characters in either text that are in both"),
		declare("jaro_similarity(a, b)", fixed(try2(vec.Float, distance.Jaro), text, text), "From 0, to 1 for equal texts"),
		declare("jaro_winkler_similarity(a, b)", fixed(try2(vec.Float, distance.JaroWinkler), text, text), "The same, favouring a common start"),
	}
}

func encodingFunctions() []declaration {
	const text, integer = vec.String, vec.Int
	return []declaration{
		declare("md5(text)", ofBytes(digest(md5.New)), "The hash, in hexadecimal"),
		declare("sha1(text)", ofBytes(digest(sha1.New)), "Likewise"),
		declare("sha256(text)", ofBytes(digest(sha256.New)), "Likewise"),
		declare("hex(x)", ofBytes(digits(16, 2)), "An int, or a text's bytes, in hexadecimal", "to_hex"),
		declare("bin(x)", digits(2, 8), "In binary", "to_binary"),
		declare("to_base(n, base[, length])", building(toBase, integer, integer, integer), "In a base from 2 to 36, with leading zeros up to `length`"),
		declare("base64(text)", ofBytes(building(encodeBase64, text)), "In Base64", "to_base64"),
		declare("from_base64(text)", toBytes(building(decodeBase64, text)), "The bytes that Base64 stands for"),
		declare("unhex(text)", toBytes(building(decodeHex, text)), "The bytes that hexadecimal digits stand for", "from_hex"),
		declare("encode(text)", toBytes(fixed(relabel(text), text)), "A text's bytes"),
		declare("decode(bytes)", ofBytes(fixed(try1(text, checkUTF8), text)), "Bytes as text. It fails if they are not UTF-8."),
		declare("url_encode(text)", building(encodeURL, text), "With `%20` and the like for all but letters, digits and `-._~`"),
		declare("url_decode(text)", building(decodeURL, text), "The reverse. A `+` stays."),
	}
}

func patternFunctions() []declaration {
	return []declaration{
		declare("regexp_matches(text, pattern[, options])", bindRegexpMatches, "Whether the pattern matches anywhere. Also `text ~ pattern`, and `~*` to ignore case."),
		declare("regexp_full_match(text, pattern[, options])", bindRegexpMatches, "Whether it matches the whole text. Also `text similar to pattern`."),
		declare("regexp_extract(text, pattern[, group[, options]])", bindRegexpExtract, "The first match, or its group 1 to 9; `''` if there is none"),
		declare("regexp_extract_all(text, pattern[, group[, options]])", bindRegexpExtractAll,
			"A list of every match, or of that group of each; null where the group took no part. Repeats of one class, such as `\\w+` or `[^,]+`, are fastest."),
		declare("regexp_replace(text, pattern, replacement[, options])", bindRegexpReplace, "Replaces the first match. `\\1` is a group and `\\0` the match."),
		declare("regexp_split_to_array(text, pattern[, options])", bindRegexpSplit, "A list of the parts between the matches", "string_split_regex", "str_split_regex"),
		declare("regexp_escape(text)", building(escapeRegexp, vec.String), "A pattern that matches just that text"),
		declare("like_escape(text, pattern, escape)", asOperator("like", bindLike), "`text like pattern escape escape`"),
		declare("ilike_escape(text, pattern, escape)", asOperator("ilike", bindLike), "The same, ignoring case"),
	}
}
