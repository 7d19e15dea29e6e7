package fscopy

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Quote writes a name as GNU cp does: as a shell word, with control characters spelled out.
func Quote(name string) string {
	var quoted strings.Builder
	quoted.WriteByte('\'')
	escaping, plain := false, true
	for rest := name; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		character := rest[:size]
		rest = rest[size:]
		switch {
		case !strconv.IsGraphic(r) || r == utf8.RuneError && size == 1:
			if !escaping {
				quoted.WriteString("'$'")
			}
			escaping, plain = true, false
			quoted.WriteString(escape(character))
			continue
		case r == '\'':
			quoted.WriteString(`'\''`)
		case escaping:
			quoted.WriteString("''" + character)
		default:
			quoted.WriteString(character)
		}
		escaping = false
	}
	if plain && strings.Contains(name, "'") && !strings.ContainsAny(name, "!\"#$&()*;<=>?[\\^`{|}~") {
		return `"` + name + `"`
	}
	return quoted.String() + "'"
}

func escape(character string) (escaped string) {
	if at := strings.Index("\a\b\t\n\v\f\r", character); at >= 0 {
		return `\` + "abtnvfr"[at:at+1]
	}
	for _, b := range []byte(character) {
		escaped += fmt.Sprintf(`\%03o`, b)
	}
	return escaped
}
