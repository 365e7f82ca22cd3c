"""Building from a tarball of the sources, as users and packagers do."""
import os
import subprocess

from harness import ROOT


def sh(*argv, cwd):
    env = {name: value for name, value in os.environ.items() if name in ("PATH", "LD_LIBRARY_PATH")}
    done = subprocess.run(list(map(str, argv)), cwd=cwd, capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make(*arguments, cwd):
    return sh("make", "-s", "-j2", "CFLAGS=-O0", *arguments, cwd=cwd)


def unpack(directory):
    make("dist", f"BUILD={directory}", cwd=ROOT)
    sh("tar", "-xf", next(directory.glob("*.tar.gz")), cwd=directory)
    return next(path for path in directory.glob("gpuaffinity-*") if path.is_dir())


def after_module_load(node, prefix):
    """The module's version, LD_PRELOAD, and the GPU and variable that the site's files give a rank."""
    script = ('eval "$(modulecmd sh load gpuaffinity)" && echo $LOADEDMODULES "${LD_PRELOAD##*/}" && '
              'gpuaffinity run --method mask printenv CUDA_VISIBLE_DEVICES SITE && '
              'eval "$(modulecmd sh unload gpuaffinity)" && test -z "$LD_PRELOAD"')
    return node.run("sh", "-c", script, MODULEPATH=f"{prefix}/share/modulefiles", LD_PRELOAD=None,
                    MPI_LOCALRANKID=0).ok().out.split()
