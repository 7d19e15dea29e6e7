package dockerfile

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
)

var (
	signalPattern = regexp.MustCompile(`(?i)^([+-]?0*[1-9]\d*|(SIG)?(ABRT|ALRM|BUS|CHLD|CLD|CONT|FPE|HUP|ILL|INT|IO|IOT|KILL|PIPE|POLL|PROF|PWR|` +
		`QUIT|SEGV|STKFLT|STOP|SYS|TERM|TRAP|TSTP|TTIN|TTOU|URG|USR1|USR2|VTALRM|WINCH|XCPU|XFSZ|RTMIN(\+([1-9]|1[0-5]))?|RTMAX(-([1-9]|1[0-4]))?))$`)
	// portPattern allows an address and a host port, which have no effect.
	portPattern = regexp.MustCompile(`(?i)^(?:(?:\[?(.*?)\]?:)?[\d-]*:)?(\d+)(?:-(\d+))?(?:/(tcp|udp|sctp)?)?$`)
)

// configure carries out an instruction that changes no file, and returns its line in the history.
func (s *state) configure(command instructions.Command) (history string, err error) {
	config := &s.image.Config
	switch c := command.(type) {
	case *instructions.ArgCommand:
		return s.arg(c)
	case *instructions.ExposeCommand:
		return s.expose(c)
	case *instructions.EnvCommand:
		for _, pair := range c.Env {
			s.setEnv(pair.Key, pair.Value)
		}
		return "ENV" + joinPairs(c.Env), nil
	case *instructions.LabelCommand:
		for _, pair := range c.Labels {
			setKey(&config.Labels, pair.Key, pair.Value)
		}
		return "LABEL" + joinPairs(c.Labels), nil
	case *instructions.MaintainerCommand:
		s.image.Author = c.Maintainer
		return "MAINTAINER " + c.Maintainer, nil
	case *instructions.OnbuildCommand:
		config.OnBuild = append(config.OnBuild, c.Expression)
		return "", nil
	case *instructions.CmdCommand:
		config.Cmd, s.hasCmd = s.argv(c.ShellDependantCmdLine), true
		config.ArgsEscaped = true //nolint:staticcheck // BuildKit still sets it.
		return fmt.Sprintf("CMD %q", config.Cmd), nil
	case *instructions.EntrypointCommand:
		config.Entrypoint = s.argv(c.ShellDependantCmdLine)
		if !s.hasCmd {
			config.Cmd = nil
		}
		return fmt.Sprintf("ENTRYPOINT %q", config.Entrypoint), nil
	case *instructions.HealthCheckCommand:
		config.Healthcheck = c.Health
		return fmt.Sprintf("HEALTHCHECK %+v", *config.Healthcheck), nil
	case *instructions.UserCommand:
		config.User = c.User
		return "USER " + c.User, nil
	case *instructions.ShellCommand:
		config.Shell = c.Shell
		return fmt.Sprintf("SHELL %v", c.Shell), nil
	case *instructions.VolumeCommand:
		if slices.Contains(c.Volumes, "") {
			return "", errors.New("VOLUME has an empty path")
		}
		for _, volume := range c.Volumes {
			setKey(&config.Volumes, volume, struct{}{})
		}
		return fmt.Sprintf("VOLUME %v", c.Volumes), nil
	case *instructions.StopSignalCommand:
		if !signalPattern.MatchString(c.Signal) {
			return "", fmt.Errorf("STOPSIGNAL %q is not a signal's name or number", c.Signal)
		}
		config.StopSignal = c.Signal
		return "STOPSIGNAL " + c.Signal, nil
	}
	return "", s.File.needs(command.Location(), "the embedded engine does not know "+strings.ToUpper(command.Name()))
}

func (s *state) arg(c *instructions.ArgCommand) (string, error) {
	history := "ARG"
	for _, arg := range c.Args {
		set, err := s.declare(arg, s.variables)
		if err != nil {
			return "", err
		}
		// BuildKit records the caller's values too. They may be secret, and anyone can read the history.
		if history += " " + arg.Key; set && !s.mayBeSecret(s.variables[arg.Key]) {
			history += "=" + s.variables[arg.Key]
		}
	}
	return history, nil
}

func (s *state) mayBeSecret(value string) bool {
	for _, given := range s.Args {
		if given != "" && strings.Contains(value, given) {
			return true
		}
	}
	return false
}

func (s *state) expose(c *instructions.ExposeCommand) (string, error) {
	var all []string
	for _, text := range c.Ports {
		words, err := s.lexer.ProcessWords(text, s.variables)
		if err != nil {
			return "", err
		}
		for _, word := range words {
			ports, ok := parsePorts(word)
			if !ok {
				return "", fmt.Errorf("EXPOSE %s is not PORT[-PORT][/tcp|udp|sctp], with ports up to 65535", text)
			}
			all = append(all, ports...)
		}
	}
	for _, port := range all {
		setKey(&s.image.Config.ExposedPorts, port, struct{}{})
	}
	return "EXPOSE " + strings.Join(all, " "), nil
}

func parsePorts(text string) (ports []string, ok bool) {
	match := portPattern.FindStringSubmatch(text)
	if match == nil {
		return nil, false
	}
	address, from, to, protocol := match[1], match[2], cmp.Or(match[3], match[2]), cmp.Or(match[4], "tcp")
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if _, err := netip.ParseAddr(address); address != "" && err != nil || firstErr != nil || lastErr != nil {
		return nil, false
	}
	for port := first; port <= last; port++ {
		ports = append(ports, fmt.Sprintf("%d/%s", port, strings.ToLower(protocol)))
	}
	return ports, first <= last
}

func (s *state) setEnv(name, value string) {
	s.variables[name] = value
	env := &s.image.Config.Env
	if at := slices.IndexFunc(*env, func(pair string) bool { return pair == name || strings.HasPrefix(pair, name+"=") }); at >= 0 {
		(*env)[at] = name + "=" + value
	} else {
		*env = append(*env, name+"="+value)
	}
}

func (s *state) argv(line instructions.ShellDependantCmdLine) []string {
	if !line.PrependShell {
		return line.CmdLine
	}
	shell := s.image.Config.Shell
	if len(shell) == 0 {
		shell = []string{"/bin/sh", "-c"}
	}
	return append(slices.Clone(shell), strings.Join(line.CmdLine, " "))
}

func joinPairs(pairs instructions.KeyValuePairs) string {
	var text strings.Builder
	for _, pair := range pairs {
		text.WriteString(" " + pair.Key + "=" + pair.Value)
	}
	return text.String()
}

func setKey[V string | struct{}](entries *map[string]V, key string, value V) {
	if *entries == nil {
		*entries = map[string]V{}
	}
	(*entries)[key] = value
}
