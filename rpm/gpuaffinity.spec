Name:           gpuaffinity
Version:        0.6.0
Release:        1%{?dist}
Summary:        Give each rank of an MPI + CUDA program its own GPU
License:        BSD-3-Clause
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64
BuildRequires:  gcc make
BuildRequires:  pkgconfig(hwloc) >= 2
BuildRequires:  pkgconfig(jansson)

%global places PREFIX=%{_prefix} BINDIR=%{_bindir} LIBDIR=%{_libdir} MANDIR=%{_mandir} SYSCONFDIR=%{_sysconfdir}

%description
A library to preload, and a command for job scripts. They pick each rank's
GPU, cores, memory and network card, create its CUDA context before MPI
starts, and can start NVIDIA's MPS, with no change to the program.

%prep
%setup -q

%build
%set_build_flags
%make_build %{places}

%install
%make_install %{places}
rm %{buildroot}%{_datadir}/doc/gpuaffinity/COPYING

%files
%license COPYING
%doc %{_datadir}/doc/gpuaffinity
%{_bindir}/gpuaffinity
%{_libdir}/libgpuaffinity.so
%{_libdir}/libgpuaffinity-json.so
%{_libdir}/libgpuaffinity-allocation.so
%{_libdir}/libgpuaffinity-locality.so
%{_mandir}/man1/gpuaffinity.1*
%{_mandir}/man5/gpuaffinity.conf.5*
%{_datadir}/bash-completion/completions/gpuaffinity
%{_datadir}/modulefiles/gpuaffinity
%config(noreplace) %{_sysconfdir}/gpuaffinity.conf
%dir %{_sysconfdir}/gpuaffinity.conf.d
