package manifest

import (
	"iter"
	"regexp"
	"strings"
)

// scanArguments takes a command line as it is written, and with its variables expanded.
func (inv *Inventory) scanArguments(object *Node, written []*Node, expanded []string) {
	for i, argument := range expanded {
		inv.mention(object, written[i], argument, ViaFlag, flagOf(expanded, i))
	}
}

// flagOf returns the flag whose value an argument holds, if there is one.
func flagOf(argv []string, i int) string {
	if name, _, joined := strings.Cut(argv[i], "="); joined && strings.HasPrefix(name, "-") {
		return name
	}
	if i > 0 && strings.HasPrefix(argv[i-1], "-") && !strings.Contains(argv[i-1], "=") {
		return argv[i-1]
	}
	return ""
}

// mention adds the images in value, which is n's text or made from it.
func (inv *Inventory) mention(object, n *Node, value string, via Via, name string) {
	written, locator := map[string]bool{}, n.locator()
	for offset, reference := range imagesIn(n.text, name) {
		written[reference] = true
		locator.find(offset, reference)
		inv.Images = append(inv.Images, Image{
			Reference: reference, Source: n.sourceBelow(locator.lines), Via: via, Name: name, Object: object, node: n, offset: offset,
		})
	}
	if value == n.text {
		return
	}
	for _, reference := range imagesIn(value, name) {
		if !written[reference] {
			inv.Images = append(inv.Images, Image{Reference: reference, Source: n.Source(), Via: via, Name: name, Object: object})
		}
	}
}

// imagesIn yields the offset and text of each reference in a value that has a name. The value
// may be one reference, a list, a command line or a whole configuration file.
func imagesIn(value, name string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		if quietName.MatchString(name) && !strings.HasPrefix(name, "RELATED_IMAGE_") {
			return
		}
		outer := hintOf(name)
		if strings.ContainsAny(strings.TrimSpace(value), " \n=") {
			outer = min(outer, aboutImages)
		}
		previous, previousEnd := "", 0
		for start, word := range words(value) {
			key := keyOf(previous, value[previousEnd:start])
			hinted := hintOf(key)
			if hinted == namesImage && !strings.ContainsAny(word, ":/") && !strings.HasPrefix(key, "-") && !isSetting(value[:start]) {
				hinted = aboutImages
			}
			if isImage(word, max(hinted, outer)) && !quietName.MatchString(key) && !yield(start, word) {
				return
			}
			previous, previousEnd = word, start+len(word)
		}
	}
}

// keyOf returns the word before a gap, if what follows the gap is its value.
func keyOf(previous, gap string) string {
	isKey := strings.ContainsAny(gap, "=:") || strings.HasSuffix(previous, ":") || strings.HasPrefix(previous, "-")
	if !isKey || strings.Contains(gap, "\n") {
		return ""
	}
	return strings.TrimSuffix(previous, ":")
}

// longestKey bounds the search for the start of a line.
const longestKey = 120

var settingStart = regexp.MustCompile(`^\s*(- )?[\w.-]+ *[:=] *["']?$`)

// isSetting reports whether text ends with a key that starts its line. Elsewhere, as in a
// query or a message, a plain word after "image" is seldom one.
func isSetting(text string) bool {
	tail := text[max(0, len(text)-longestKey):]
	return settingStart.MatchString(tail[strings.LastIndexByte(tail, '\n')+1:])
}

// words splits text at blanks, quotes and punctuation, and passes over comments. URLs,
// variables and templates stay whole, so that no part of one is taken for an image.
func words(text string) iter.Seq2[int, string] {
	isSeparator := func(b byte) bool { return isBlank(b) || strings.IndexByte("\"'`,;=[]<>|", b) >= 0 }
	return func(yield func(int, string) bool) {
		for at := 0; at < len(text); {
			start := at
			switch b := text[at]; {
			case b == '#':
				for at < len(text) && text[at] != '\n' {
					at++
				}
			case strings.HasPrefix(text[at:], "{{"):
				_, rest, _ := strings.Cut(text[at:], "}}")
				for at = len(text) - len(rest); at < len(text) && !isSeparator(text[at]); {
					at++
				}
			case isSeparator(b) || b == ':' || b == '{':
				at++
			default:
				for inURL := false; at < len(text) && (!isSeparator(text[at]) || inURL && text[at] == '='); at++ {
					inURL = inURL || strings.HasPrefix(text[at:], "://")
				}
				if !yield(start, strings.TrimRight(text[start:at], "}")) {
					return
				}
			}
		}
	}
}
