#!/bin/bash
# Runs a Windows program under Wine: scripts/wine.sh FOLDER python run test
# The first call fills FOLDER with Wine 10, Windows' CPython and PowerShell 7. It installs nothing on this machine, and
# needs a Debian with apt's lists up to date, pip and micromamba, on x86-64.
set -euo pipefail
mkdir -p "$1"
bed=$(cd "$1" && pwd)
shift
libraries=$bed/wine/usr/lib/x86_64-linux-gnu
programs=$bed/wine/usr/lib/wine

# Codex needs a library that Debian 12's Wine lacks. So this unpacks Debian 13's, and binds it to that release's libc.
fetch_wine() {
  local address
  address=$(apt-get indextargets --format '$(REPO_URI)' | grep -v security | sort -u | sed -n 1p)
  mkdir -p apt/lists/partial
  touch apt/status
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $address trixie main" >apt/sources.list
  printf '%s\n' "Dir::Etc::sourcelist \"$bed/apt/sources.list\";" 'Dir::Etc::sourceparts "-";' "Dir::Cache \"$bed/apt\";" \
    "Dir::State::lists \"$bed/apt/lists\";" "Dir::State::status \"$bed/apt/status\";" >apt/settings
  apt-get -c apt/settings update
  apt-get -c apt/settings download wine64 libwine libz-mingw-w64 libc6 libunwind8
  for package in *.deb; do dpkg --extract "$package" wine; done
  python3 -m pip install --quiet --target patchelf patchelf
  for name in wine64 wineserver64; do
    patchelf/bin/patchelf --set-interpreter "$libraries/ld-linux-x86-64.so.2" --force-rpath --set-rpath "$libraries" \
      "$programs/$name"
  done
  rm -r apt patchelf ./*.deb
}

finish_wine() {
  ln -sf wineserver64 "$programs/wineserver"
  ln -sfn . wine/usr/share/wine/wine
  python3 - "$programs/wineserver64" wine/usr/x86_64-w64-mingw32/lib/zlib1.dll "$libraries/wine/x86_64-windows" <<'END'
import re, sys
from pathlib import Path

server, zlib, builtins = map(Path, sys.argv[1:])
# Codex unlocks a file twice, and exits on Wine's wrong answer to that (Wine's bug 59711). The server sets this status in
# two instructions at the end of `unlock_fd`: STATUS_FILE_LOCK_CONFLICT must become STATUS_RANGE_NOT_LOCKED.
wrong, right = (status.to_bytes(4, "little") for status in (0xC0000054, 0xC000007E))
between = bytes.fromhex("4885c0740ac78050010000")
code = server.read_bytes()
before, after = (status + between + status + b"\xc3" for status in (wrong, right))
places = [found.start() + 6 for found in re.finditer(rb"(?s)\xc7\x05.{4}" + re.escape(before), code)]
if len(places) != 1:
    sys.exit("This build of Wine is not the one that the patch is for.")
server.write_bytes(code[: places[0]] + after + code[places[0] + len(after) :])
# Debian's installer copies this library, and marks it as one of Wine's own.
library = bytearray(zlib.read_bytes())
library[64:96] = b"Wine builtin DLL".ljust(32, b"\0")
(builtins / zlib.name).write_bytes(library)
END
}

fetch_programs() {
  local create=(micromamba create --quiet --yes --root-prefix "$bed/mamba" --platform win-64 --override-channels -c conda-forge)
  "${create[@]}" --prefix "$bed/python" python=3.13
  "${create[@]}" --prefix "$bed/shell" --no-deps powershell
  rm -rf mamba python/lib python/bin # These two have Linux's layout, and Wine would take `lib` for `Lib`.
}

in_wine() {
  HOME=$bed WINEPREFIX=$bed/prefix WINEDEBUG=-all LANG=C.UTF-8 WINEPATH="Z:$bed/python;Z:$bed/shell/powershell" \
    WINEDLLOVERRIDES='winemenubuilder.exe,winedbg.exe=' DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 \
    POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off "$@"
}

make_prefix() {
  in_wine env WINEDLLOVERRIDES='mscoree,mshtml=' "$programs/wine64" wineboot --init # With no offer to install Mono.
  in_wine "$programs/wine64" reg add 'HKCU\Software\Wine\Drivers' /v Graphics /d null /f
  in_wine "$programs/wineserver" --wait
  rm -r prefix/drive_c/windows/system32/WindowsPowerShell # Wine's own does nothing, and exits with 0.
}

for step in fetch_wine finish_wine fetch_programs make_prefix; do
  [ -e "$bed/$step.done" ] && continue
  (cd "$bed"; "$step") >&2
  touch "$bed/$step.done"
done
in_wine "$programs/wine64" "$@"
