package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/everyarch/everyarch/internal/fscopy"
)

const usage = `Usage: cp [OPTION]... [-T] SOURCE DEST
       cp [OPTION]... SOURCE... DIRECTORY
       cp [OPTION]... -t DIRECTORY SOURCE...

  -a, --archive               the same as -RP --preserve=all
  -f, --force                 remove a destination that cannot be opened
  -L, --dereference           follow symbolic links in SOURCE
  -n, --no-clobber            leave existing files alone
  -P, --no-dereference        copy symbolic links as links (the default with -R)
  -p, --preserve[=LIST]       keep mode,ownership,timestamps; also links, xattr or all
  -R, -r, --recursive         copy directories
  -t, --target-directory=DIR  copy every SOURCE into DIR
  -T, --no-target-directory   DEST is the copy, even if it is a directory
  -v, --verbose               say what is copied
`

// call is a parsed command line. pflag would bring in package net, and flag knows no -Rv.
type call struct {
	fscopy.Options
	operands                   []string
	directory                  *string
	noDirectory, verbose, help bool
	followChosen               bool
}

const helpLetter = 0

var longOptions = map[string]rune{
	"archive": 'a', "force": 'f', "dereference": 'L', "no-clobber": 'n', "no-dereference": 'P', "preserve": 'p',
	"recursive": 'R', "target-directory": 't', "no-target-directory": 'T', "verbose": 'v', "help": helpLetter,
}

const (
	keepUsual = fscopy.KeepMode | fscopy.KeepOwner | fscopy.KeepTimes
	keepAll   = keepUsual | fscopy.KeepHardLinks | fscopy.KeepXattrs
)

var attributes = map[string]fscopy.Keep{
	"mode": fscopy.KeepMode, "ownership": fscopy.KeepOwner, "timestamps": fscopy.KeepTimes,
	"links": fscopy.KeepHardLinks, "xattr": fscopy.KeepXattrs, "all": keepAll,
}

func parse(args []string) (*call, error) {
	c := &call{}
	for len(args) > 0 {
		var err error
		arg := args[0]
		switch args = args[1:]; {
		case arg == "--":
			c.operands, args = append(c.operands, args...), nil
		case strings.HasPrefix(arg, "--"):
			args, err = c.long(arg[2:], args)
		case strings.HasPrefix(arg, "-") && arg != "-":
			args, err = c.short(arg[1:], args)
		default:
			c.operands = append(c.operands, arg)
		}
		if err != nil {
			return nil, err
		}
	}
	if !c.followChosen && !c.Recursive {
		c.Follow = fscopy.FollowAll
	}
	return c, nil
}

// short takes joined letters, and returns the arguments that it left.
func (c *call) short(letters string, args []string) ([]string, error) {
	for i, letter := range letters {
		if letter == 't' {
			return c.target(letters[i+1:], letters[i+1:] != "", args)
		}
		if !c.set(letter) {
			return nil, fmt.Errorf("invalid option -- %s", fscopy.Quote(string(letter)))
		}
	}
	return args, nil
}

// long takes an option, or any start of its name that fits no other.
func (c *call) long(option string, args []string) ([]string, error) {
	name, value, hasValue := strings.Cut(option, "=")
	var letters []rune
	for full, letter := range longOptions {
		if strings.HasPrefix(full, name) {
			letters = append(letters, letter)
		}
	}
	switch {
	case len(letters) != 1:
		return nil, fmt.Errorf("unrecognized option %s", fscopy.Quote("--"+name))
	case letters[0] == 't':
		return c.target(value, hasValue, args)
	case !hasValue:
		c.set(letters[0])
		return args, nil
	case letters[0] != 'p':
		return nil, fmt.Errorf("option %s takes no value", fscopy.Quote("--"+name))
	}
	for attribute := range strings.SplitSeq(value, ",") {
		if attributes[attribute] == 0 {
			return nil, fmt.Errorf("invalid argument %s for '--preserve'", fscopy.Quote(attribute))
		}
		c.Keep |= attributes[attribute]
	}
	return args, nil
}

func (c *call) target(value string, hasValue bool, args []string) ([]string, error) {
	if c.directory != nil {
		return nil, errors.New("multiple target directories specified")
	}
	if !hasValue {
		if len(args) == 0 {
			return nil, errors.New("option -t needs a directory")
		}
		value, args = args[0], args[1:]
	}
	c.directory = &value
	return args, nil
}

func (c *call) set(letter rune) (known bool) {
	switch letter {
	case 'a':
		c.Recursive, c.Keep = true, keepAll
		c.Follow, c.followChosen = fscopy.FollowNone, true
	case 'f':
		if c.Existing != fscopy.Skip {
			c.Existing = fscopy.Force
		}
	case 'L':
		c.Follow, c.followChosen = fscopy.FollowAll, true
	case 'n':
		c.Existing = fscopy.Skip
	case 'P':
		c.Follow, c.followChosen = fscopy.FollowNone, true
	case 'p':
		c.Keep |= keepUsual
	case 'R', 'r':
		c.Recursive = true
	case 'T':
		c.noDirectory = true
	case 'v':
		c.verbose = true
	case helpLetter:
		c.help = true
	default:
		return false
	}
	return true
}
