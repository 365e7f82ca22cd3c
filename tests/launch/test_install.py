"""From a tarball or a clone to an installed tree that works with its sources gone, and moved."""
import os
import re
import shutil

import pytest
from harness import DRIVER, NVML, ROOT, as_rank, made_once, need, need_locality, only_system_mpich
from source_tree import after_module_load, make, sh, unpack


def files(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def prefix(shared_directory, built_source, node):
    def install(directory):
        make("install", f"PREFIX={directory}/first", f"DESTDIR={directory}/staged", cwd=built_source)
    first = made_once(shared_directory / "installed", install)
    shutil.rmtree(built_source)
    return shutil.copytree(first / f"staged{first}/first", node.directory / "moved")


def test_a_clone_has_all_that_the_tarball_has(tmp_path):
    need("git")
    source = unpack(tmp_path)
    expected = files(source)
    for step in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-m", "t"]):
        sh("git", *step, cwd=source)
    assert set(sh("git", "ls-files", cwd=source).splitlines()) == expected


@only_system_mpich
@pytest.mark.parametrize("way", ["preload", "run mpirun", "mpirun run"])
def test_an_installed_and_moved_tree(node, build, mpi, prefix, way):
    node.use(mpi)
    (prefix / "etc/gpuaffinity.conf").write_text("map = 3,1\n")
    node.env.update(LD_PRELOAD=None, PATH=f"{prefix}/bin:{node.env['PATH']}")
    launch, run = ["mpirun", "-n", 2], ["gpuaffinity", "run"]
    if way == "preload":
        node.env.update(LD_PRELOAD="libgpuaffinity.so", LD_LIBRARY_PATH=f"{prefix}/lib:{DRIVER}:{NVML}")
    start = {"preload": launch, "run mpirun": run + launch, "mpirun run": launch + run}[way]
    node.run(*start, build.probe(mpi), "init", "work").silent()
    node.expect("3 1", mpi)


@only_system_mpich
def test_make_install_prints_lines_that_work(node, build, mpi, built_source):
    """Also for a root whose ldconfig fails, as beside another one or with a read-only /etc."""
    node.env["PATH"] = f"{node.script('bin/ldconfig', 'exit 1').parent}:{node.env['PATH']}"
    said = node.run("make", "-s", "install", f"PREFIX={node.directory}/it's&$$mine", cwd=built_source, LD_PRELOAD=None)
    node.use(mpi)
    node.script("app", f"exec {build.probe(mpi)} init work")
    node.run("sh", "-ec", "\n".join(line for line in said.ok().lines if line[:1] == " "), LD_PRELOAD=None).silent()
    assert node.gpus("work", mpi) == "0 0 1 1 2 2 3 3"


def test_the_module_under_lmod(node, build, prefix):
    lmod = os.environ.get("LMOD_CMD") or pytest.skip("LMOD_CMD does not name Lmod")
    (prefix / "etc/gpuaffinity.preload").touch()
    script = f"""eval "$({lmod} bash load gpuaffinity)"; command -v gpuaffinity; {build.probe()} work
        eval "$({lmod} bash unload gpuaffinity)"; echo "$LD_PRELOAD"; {build.probe()} work"""
    result = node.run("bash", "-c", script, MODULEPATH=prefix / "share/modulefiles", LD_PRELOAD=None, **as_rank(2))
    assert (result.ok().lines, node.gpus("work")) == ([f"{prefix}/bin/gpuaffinity", ""], "2 0")


def test_the_moved_module_file_and_man_pages(node, prefix):
    need("modulecmd", "man")
    need_locality()
    script = ('eval "$(modulecmd sh load gpuaffinity)" && man -w gpuaffinity gpuaffinity.conf && '
              'LD_PRELOAD=libgpuaffinity.so gpuaffinity doctor')
    result = node.run("sh", "-c", script, MODULEPATH=prefix / "share/modulefiles", LD_PRELOAD=None).ok()
    assert result.lines[:2] == [f"{prefix}/share/man/man1/gpuaffinity.1", f"{prefix}/share/man/man5/gpuaffinity.conf.5"]
    assert "ok     locality" in result.out


def test_a_modulefile_that_was_copied_into_a_sites_tree(node, built_source):
    need("modulecmd")
    source, root = built_source, node.directory / "opt[$x]"
    make("install", "PREFIX=" + str(root).replace("$", "$$"), "DESTDIR=/", cwd=source)
    shutil.copytree(root / "share/modulefiles", node.directory / "site/modules/all")
    script = 'eval "$(modulecmd sh load gpuaffinity)" && command -v gpuaffinity && echo $LOADEDMODULES'
    result = node.run("sh", "-c", script, MODULEPATH=node.directory / "site/modules/all").ok()
    assert result.lines == [f"{root}/bin/gpuaffinity", node.command("--version").out.strip().replace(" ", "/")]


def test_the_installed_manual_links_only_to_what_is_installed(prefix):
    manual = prefix / "share/doc/gpuaffinity"
    links = [page.parent / link for page in manual.rglob("*.md")
             for link in re.findall(r"\]\(([^)#]+)", page.read_text())]
    assert [link for link in links if not link.exists()] == [] and any("samples" in link.parts for link in links)
    assert (prefix / "etc/gpuaffinity.conf.d").is_dir()


def test_an_upgrade_keeps_the_sites_files_and_its_choice_to_preload(node, built_source):
    need("modulecmd")
    source, root = built_source, node.directory / "opt"
    node.write("opt/etc/gpuaffinity.conf", "map = 2\n")
    node.write("opt/etc/gpuaffinity.conf.d/site.conf", "export = SITE=kept\n")
    choice = node.write("opt/etc/gpuaffinity.preload", "")
    make("install", f"PREFIX={root}", "DESTDIR=/", "HWLOC=no", "JANSSON=no", cwd=source)
    assert after_module_load(node, root) == ["gpuaffinity/0.6.0", "libgpuaffinity.so", "2", "kept"]
    choice.unlink()
    assert after_module_load(node, root) == ["gpuaffinity/0.6.0", "2", "kept"]


def test_odd_paths_no_hwloc_and_an_edited_site_file(node, built_source):
    source = built_source
    root = node.directory / "it's;a&(b)"
    places = [f"PREFIX={root}", f"LIBDIR={root}/lib64/x", f"SYSCONFDIR={node.directory}/site \"etc\"", "HWLOC=no",
              "JANSSON=no"]
    site = node.write('site "etc"/gpuaffinity.conf', "map = 2\ncpus = near\n")
    make("install", *places, "DESTDIR=/", cwd=source)
    assert {"bin/gpuaffinity", "lib64/x/libgpuaffinity.so"} <= files(root)
    result = node.run(root / "bin/gpuaffinity", "run", "--method=mask", "printenv", "CUDA_VISIBLE_DEVICES",
                      MPI_LOCALRANKID=0, LD_PRELOAD=None)
    assert result.warned("locality is unavailable").lines == ["2"]
    node.run(root / "bin/gpuaffinity", "summary", "-").stopped("Jansson")
    make("uninstall", *places, cwd=source)
    assert (files(root), site.read_text()) == (set(), "map = 2\ncpus = near\n")


def test_a_packagers_directories_and_flags(tmp_path, built_source):
    need("readelf")
    need_locality()
    source, stage = built_source, tmp_path / "stage"
    (source / "build/obj/shim/locality/module.o").unlink()
    (tmp_path / "marker.h").write_text('__attribute__((used)) static const char marker[] = "from HWLOC_CFLAGS";')
    make("install", "PREFIX=/usr", "BINDIR=/usr/games", "MANDIR=/usr/man", f"DESTDIR={stage}", "CPPFLAGS=-DNDEBUG",
         f"HWLOC_CFLAGS=-include {tmp_path}/marker.h", "LDFLAGS=-Wl,-z,separate-code", cwd=source)
    assert {"usr/games/gpuaffinity", "usr/man/man1/gpuaffinity.1"} <= files(stage)
    assert b"from HWLOC_CFLAGS" in (stage / "usr/lib/libgpuaffinity-locality.so").read_bytes()
    assert sh("readelf", "-lW", "usr/lib/libgpuaffinity.so", cwd=stage).count(" LOAD ") == 4
    assert sh("usr/games/gpuaffinity", "run", "printenv", "LD_PRELOAD", cwd=stage) == \
        f"{stage}/usr/lib/libgpuaffinity.so\n"
    notes = sh("readelf", "-n", "build/obj/shim/hooks/dlsym_entry.o", cwd=source)
    assert "IBT, SHSTK" in notes or "BTI" in notes


def test_the_tarball_depends_on_the_sources_alone(tmp_path):
    source = unpack(tmp_path)
    os.utime(source / "README.md")
    (source / "COPYING").chmod(0o600)
    make("dist", cwd=source)
    tarball, = tmp_path.glob("*.tar.gz")
    assert (source / "build" / tarball.name).read_bytes() == tarball.read_bytes()


@pytest.mark.parametrize("path, header, complaint", [
    ("shim/util/text.c", "config/list.h", "may not use"), ("shim/hooks/process.c", "reporting.h", "loop"),
    ("launcher/doctor/doctor.c", "plan/plan.h", "may not use"), ("launcher/run/run.c", "helper/x.h", "may not"),
    ("launcher/common/self.c", "findings/record.h", "may not use")])
def test_lint_refuses_an_include_against_the_layout(tmp_path, path, header, complaint):
    source = unpack(tmp_path)
    sh("sh", "scripts/check-layers", cwd=source)
    with open(source / path, "a") as file:
        print(f'#include "{header}"', file=file)
    with pytest.raises(AssertionError, match=complaint):
        sh("sh", "scripts/check-layers", cwd=source)


def test_lint_refuses_objects_that_call_each_other(node, build):
    def calling(name, other):
        return build(f"{name}.o", "-c", node.write(f"{name}.c", f"int {other}(); int {name}() {{ return {other}(); }}"))
    check = ["sh", ROOT / "scripts/check-calls", calling("a", "b"), calling("b", "c")]
    node.run(*check).silent()
    assert "loop" in node.run(*check, calling("c", "a")).err
